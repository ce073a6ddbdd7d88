//go:build coder

package realcoder_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/redact"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/fixture"
	"coder-key-operator/test/realcoder"
)

// owner is a person who follows the manual, with Coder's own CLI.
type owner struct {
	*harness.Env
	t     *testing.T
	coder *realcoder.Coder
}

func TestTheManualOnAnUnlicensedCoder(t *testing.T) {
	deployment, err := realcoder.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer deployment.Stop()
	tests := map[string]func(owner){
		"off switch": testOffSwitch, "allow list": testAllowList, "uninstall": testUninstall,
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(owner{harness.New(t, harness.Options{RealClock: true}), t, deployment}) })
	}
}

func testOffSwitch(o owner) {
	supplied := o.makeUser(manualUser)
	own, err := o.clientWith(supplied).OwnToken(o.t.Context())
	o.Must(err)
	fixture.Same(o.t, own.ExpiresAt.Sub(own.CreatedAt).Round(time.Minute), time.Hour)
	o.supply(supplied)
	o.CreateControlPlane()
	o.awaitAccess(manualUser)
	stolen := o.mintedAfter(supplied)

	_, err = o.coder.Shell(o.t.Context(), "coder users suspend "+manualUser)
	if err == nil || !strings.Contains(err.Error(), "You cannot suspend a user") {
		o.t.Errorf("suspending an Owner: got %v, want the refusal that the manual speaks of", err)
	}
	o.run(commandsUnder(o.t, "Switch it off"))
	for _, token := range []string{supplied, stolen} {
		_, err := o.clientWith(token).Me(o.t.Context())
		fixture.Same(o.t, coder.Classify(err).Kind, coder.Unauthorized)
	}
	o.awaitReason(v1alpha1.ReasonTokenRejected)

	o.supply(o.makeUser("second"))
	o.awaitAccess("second")

	// This is why the manual says never to do it.
	o.run("coder users activate " + manualUser)
	_, err = o.clientWith(stolen).Me(o.t.Context())
	fixture.Same(o.t, err, nil)
}

func testAllowList(o owner) {
	const create = "coder tokens create --lifetime 1h --allow 'ai_gateway_key:*'"
	o.supply(o.tokenFrom(create))
	o.CreateControlPlane()
	o.awaitReason(v1alpha1.ReasonTokenTooNarrow)

	supplied := o.tokenFrom(create + " --allow 'api_key:*' --allow 'user:*'")
	o.supply(supplied)
	o.awaitAccess("admin")
	minted, err := o.clientWith(o.mintedAfter(supplied)).OwnToken(o.t.Context())
	o.Must(err)
	fixture.Same(o.t, minted.AllowList, []coder.Allowed{"ai_gateway_key:*", "api_key:*", "user:*"})
}

func testUninstall(o owner) {
	const user = "uninstalled"
	page, err := os.ReadFile("../../docs/install.md")
	o.Must(err)
	command := regexp.MustCompile(`coder users delete ` + manualUser).Find(page)
	supplied := o.clientWith(o.makeUser(user))
	_, err = supplied.Me(o.t.Context())
	o.Must(err)

	o.run(strings.Replace(string(command), manualUser, user, 1))
	_, err = supplied.Me(o.t.Context())
	fixture.Same(o.t, coder.Classify(err).Kind, coder.Unauthorized)
}

// makeUser follows the manual up to `coder-keys connect`, and returns the token that this command would get.
func (o owner) makeUser(name string) string {
	commands := strings.Replace(commandsUnder(o.t, "Make the user"),
		"coder-keys connect", "sh -c 'echo $CODER_SESSION_TOKEN'", 1)
	return o.tokenFrom(strings.ReplaceAll(commands, manualUser, name))
}

func (o owner) run(script string) string {
	o.t.Helper()
	output, err := o.coder.Shell(o.t.Context(), script)
	o.Must(err)
	return output
}

func (o owner) tokenFrom(script string) string {
	return regexp.MustCompile(`(?m)^\w{10}-\w{22}$`).FindString(o.run(script))
}

func (o owner) clientWith(token string) *coder.Client {
	return coder.New(coder.Endpoint{URL: o.coder.URL, Token: redact.Secret(token)}, coder.Options{Now: time.Now})
}

func (o owner) supply(token string) {
	want := o.ConnectionSecret(&harness.Coder{URL: o.coder.URL, Token: token})
	if secret := (&corev1.Secret{ObjectMeta: o.Meta(want.Name)}); o.Gone(secret) {
		o.Create(want)
	} else {
		o.Edit(secret, func() { secret.Data = want.Data })
	}
}

func (o owner) mintedAfter(supplied string) (token string) {
	o.Eventually("the operator has a token of its own", func() bool {
		token = string(o.TokenSecret(o.Namespace).Data[v1alpha1.TokenData])
		return token != "" && token != supplied
	})
	return token
}

func (o owner) awaitReason(reason v1alpha1.Reason) {
	o.Eventually("the control plane says "+string(reason), func() bool {
		return harness.Reason(o.ControlPlane().Status.Conditions) == reason
	})
}

func (o owner) awaitAccess(user string) {
	o.Eventually("the operator works as "+user, func() bool {
		status := o.ControlPlane().Status
		return status.OperatorAccessReady && status.Username == user
	})
}
