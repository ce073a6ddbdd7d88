package cli_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
)

func TestConnectAgainSuppliesAFreshTokenAndKeepsTheSettings(t *testing.T) {
	w := newWorld(t)
	w.run("connect --local").wants(0, "coder is Ready", "renews", "user admin", "connect --allow-keys")
	equal(w, "allowKeys", w.ControlPlane().Spec.AIGateway.AllowKeys, false)
	w.run("connect --allow-keys").wants(0).lacks("--allow-keys")

	w.logIn("successor", codersim.Owner)
	w.run("connect").wants(0, "user successor")
	equal(w, "allowKeys", w.ControlPlane().Spec.AIGateway.AllowKeys, true)
	equal(w, "token", string(w.Secret("coder-connection").Data["token"]), w.token)

	w.run("connect --allow-keys=false").wants(0)
	equal(w, "allowKeys", w.ControlPlane().Spec.AIGateway.AllowKeys, false)
}

func TestConnectFailsWhenTheOperatorKeepsTheOldToken(t *testing.T) {
	w := newWorld(t)
	w.run("connect --local").wants(0)
	w.logIn("intern", codersim.Member)
	w.run("connect").wants(3, "NotOwner", "the old one is kept")
	w.run("status").wants(3, "Control plane", "NotOwner")

	w.Coder.SetRole("intern", codersim.Owner)
	w.run("connect").wants(0, "user intern")
}

func TestConnectSaysWhyNot(t *testing.T) {
	for reason, spoil := range map[string]func(*world){
		"TokenRejected":    func(w *world) { w.Coder.SetSwitchedOff("admin", true) },
		"LicenseRequired":  func(w *world) { w.Coder.SetLicensed(false) },
		"CoderUnavailable": func(w *world) { w.Coder.SetDown(true) },
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld(t)
			spoil(w)
			w.run("connect").wants(3, reason)
		})
	}
}

func TestConnectTakesPastedValuesAndRefusesBadOnesBeforeWriting(t *testing.T) {
	w := newWorld(t)
	url, token := w.url, w.token
	for _, c := range []struct{ url, token, want string }{
		{"", token, "CODER_URL is not set"},
		{url, " ", "CODER_SESSION_TOKEN is not set"},
		{token, url, "CODER_URL"},
		{"ftp://coder.invalid", token, "CODER_URL"},
		{"http://coder.invalid", token, "--allow-plain-http"},
	} {
		w.url, w.token = c.url, c.token
		w.run("connect").wants(2, c.want)
	}
	w.url, w.token = url, token
	w.run("connect", token).wants(2, "CODER_SESSION_TOKEN")
	w.run("connect --token=" + token).wants(2)
	w.run("connect --ca-file", w.Cluster.Kubeconfig).wants(2, "--ca-file")
	w.run("audit --operator-namespace", w.OperatorNamespace).wants(1, "there is no control plane")

	w.url, w.token = " "+url+"/\n", token+"\r\n"
	w.run("connect").wants(0)
	equal(w, "url", w.ControlPlane().Status.URL, url)
}

func TestConnectTrustsAPrivateCAAndRemembersIt(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewUnstartedServer(w.Coder)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	w.url = server.URL
	ca := filepath.Join(t.TempDir(), "ca.crt")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	w.Must(os.WriteFile(ca, certificate, 0o600))

	w.run("connect --local").wants(3, "UntrustedCertificate")
	w.run("connect --ca-file", ca).wants(0)
	w.run("connect --allow-plain-http").wants(0)
	equal(w, "allowPlainHTTP", w.ControlPlane().Spec.AllowPlainHTTP, true)
	w.run("connect --wait=false --ca-file", "").wants(0)
	equal(w, "bytes of ca.crt", len(w.Secret("coder-connection").Data["ca.crt"]), 0)
}

func TestConnectUsesTheSecretThatTheControlPlaneNames(t *testing.T) {
	w := newWorld(t)
	secret := &corev1.Secret{ObjectMeta: w.Meta("from-git")}
	secret.StringData = map[string]string{"token": "old", "note": "kept"}
	secret.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"stringData":{"token":"old"}}`}
	w.Create(secret)
	w.Create(&v1alpha1.CoderControlPlane{
		ObjectMeta: w.Meta("coder"),
		Spec:       v1alpha1.CoderControlPlaneSpec{ConnectionSecretName: "from-git", RenewToken: new(false)},
	})
	w.run("connect").wants(0, "renewToken is off", "Connect again before")
	secret = w.Secret("from-git")
	equal(w, "last-applied", secret.Annotations[corev1.LastAppliedConfigAnnotation], "")
	equal(w, "other data", string(secret.Data["note"]), "kept")

	secret.OwnerReferences = []metav1.OwnerReference{externalSecret}
	w.Must(w.Client.Update(t.Context(), secret))
	w.run("connect").wants(1, "ExternalSecret vault owns it")

	w.Edit(secret, func() {
		secret.OwnerReferences, secret.Labels = nil, map[string]string{v1alpha1.ManagedByLabel: v1alpha1.Manager}
	})
	w.run("connect").wants(1, "one that the operator writes")
}
