package cli_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
)

const deadUID = "0f0e0d0c-0b0a-4908-8706-050403020100"

var externalSecret = metav1.OwnerReference{
	APIVersion: "external-secrets.io/v1", Kind: "ExternalSecret", Name: "vault", UID: deadUID, Controller: new(true),
}

func (w *world) secretWith(name, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: w.Meta(name), StringData: map[string]string{v1alpha1.KeyData: value}}
}

func TestAdoptReplacesAHandMadeKeyWithNoOutage(t *testing.T) {
	w := newWorld(t)
	old := w.Coder.AddKey("by-hand")
	w.Create(w.secretWith("mine", old.Secret+"\n"))
	w.Create(w.Gateway("mine", 1))
	w.run("connect").wants(0)
	w.run("adopt gw --secret-name mine").wants(3, "does not allow keys")
	w.run("connect --allow-keys").wants(0)

	w.run("adopt gw --secret-name mine").wants(0, "Deployment/coder-ai-gateway is restarting", "coder ai-gateway keys delete by-hand")
	equal(w, "key", w.liveKeyIn("mine").Name, w.Key("gw").Status.CurrentKey.Name)
	equal(w, "rollouts", w.rollouts(), 1)
	_, oldIsLive := w.Coder.KeyBySecret(old.Secret)
	equal(w, "the old key is live", oldIsLive, true)
	equal(w, "blockOwnerDeletion", metav1.GetControllerOf(w.Secret("mine")).BlockOwnerDeletion, nil)

	w.run("adopt gw --secret-name mine --interval 7d").wants(0, "belongs to gw already", "--interval is ignored", "by-hand")
	equal(w, "keys in Coder", len(w.Coder.Keys()), 2)
	w.run("revoke gw --yes").wants(0, "not the operator's to revoke", "by-hand")
}

func TestAdoptIsTheWayBackFromARestore(t *testing.T) {
	for name, claim := range map[string]metav1.ObjectMeta{
		"owner reference": {OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindKey, Name: "gw", UID: deadUID, Controller: new(true),
		}}},
		"retained-by": {Annotations: map[string]string{v1alpha1.RetainedByAnnotation: deadUID}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			old := w.Coder.AddKey("ck8s-0f0e0d0c0b0a49088706050403020100-7")
			secret := w.secretWith("gw", old.Secret)
			secret.OwnerReferences, secret.Annotations = claim.OwnerReferences, claim.Annotations
			secret.Labels = map[string]string{v1alpha1.ManagedByLabel: v1alpha1.Manager}
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.KeyNameAnnotation, old.Name)
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, v1alpha1.KeyIDAnnotation, old.ID)
			w.Create(secret)
			w.run("connect --allow-keys").wants(0)
			w.run("create gw").wants(3, "SecretNotOwned")
			w.run("status gw").wants(3, "coder-keys adopt gw -n "+w.Namespace)
			w.run("adopt other --secret-name gw").wants(1, "gw is waiting for it")

			w.run("adopt gw").wants(0, "keys delete "+old.Name).lacks("SecretNotOwned")
			equal(w, "owners", len(w.Secret("gw").OwnerReferences), 1)
			equal(w, "key", w.liveKeyIn("gw").Name, w.Key("gw").Status.CurrentKey.Name)
			equal(w, "keys in Coder", len(w.Coder.Keys()), 2)
		})
	}
}

func TestAdoptSaysWhenNoOldKeyIsLeft(t *testing.T) {
	w := newWorld(t)
	_, err := w.Cluster.KubectlWithInput(t.Context(), "# From a chart.\n{apiVersion: v1, kind: Secret, metadata: {name: gw}, stringData: {key: placeholder}}",
		"apply", "-n", w.Namespace, "--server-side", "--field-manager", "helm", "-f", "-")
	w.Must(err)
	w.run("connect --allow-keys").wants(0)
	w.run("adopt gw").wants(5, "is not a gateway key")
	equal(w, "the value", string(w.Secret("gw").Data["key"]), "placeholder")
	w.run("adopt gw --yes").wants(0, "no key to delete", "warning: Helm owns data.key")
}

func TestAdoptRefusesAndChangesNothing(t *testing.T) {
	w := newWorldWithKey(t)
	w.run("create retaining --deletion-policy Retain").wants(0)
	for name, spoil := range map[string]func(*corev1.Secret){
		"external":  func(s *corev1.Secret) { s.OwnerReferences = []metav1.OwnerReference{externalSecret} },
		"immutable": func(s *corev1.Secret) { s.Immutable = new(true) },
		"typed":     func(s *corev1.Secret) { s.Type = "example.com/other" },
		"elsewhere": func(s *corev1.Secret) { s.StringData = map[string]string{"gateway-key": "x"} },
	} {
		secret := w.secretWith(name, "x")
		spoil(secret)
		w.Create(secret)
	}
	for name, why := range map[string]string{
		"external":             "ExternalSecret vault controls it",
		"immutable":            "it is immutable",
		"typed":                "not Opaque",
		"elsewhere":            "only gateway-key",
		"gw":                   "CoderAIGatewayKey gw controls it",
		"retaining":            "CoderAIGatewayKey retaining controls it",
		"coder-connection":     "token of control plane coder",
		"coder-operator-token": "token of control plane coder",
	} {
		version := w.Secret(name).ResourceVersion
		w.run("adopt new --secret-name", name).wants(1, why)
		equal(w, "the version of "+name, w.Secret(name).ResourceVersion, version)
	}
	w.run("adopt new").wants(1, "there is no Secret new")
	w.run("adopt gw --secret-name external").wants(1, "exists already, for Secret gw")
	w.run("status new").wants(1, "there is no CoderAIGatewayKey new")
}
