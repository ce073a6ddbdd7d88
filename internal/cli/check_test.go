package cli

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/version"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/presence"
)

func TestATokenIsSentOnlyToItsOwnURLAndOnlyToOurCoder(t *testing.T) {
	planes := []*controlPlane{fromYAML[controlPlane](t,
		"{metadata: {namespace: operator}, spec: {connectionSecretName: supplied}, status: {url: '"+coderA+"'}}")}
	for _, c := range []struct{ namespace, name, url, token, want string }{
		{"team", "s", coderA + "/", someToken, "sent to " + coderA},
		{"team", "s", coderB, someToken, "sent to "},
		{"team", "s", "", someToken + "\n", "sent to "},
		{"team", "s", coderB, "of-another-service", "ignored"},
		{"operator", "supplied", coderA, someToken, "sent to " + coderA},
		{"operator", "coder-operator-token", coderA, someToken, "ignored"},
	} {
		secret := corev1.Secret{Data: secretData{"url": []byte(c.url), "token": []byte(c.token)}}
		secret.Namespace, secret.Name = c.namespace, c.name
		got := "ignored"
		for _, held := range findTokens([]corev1.Secret{secret}, planes, []presence.Operator{{Namespace: "operator"}}) {
			got = "sent to " + held.endpoint.URL
		}
		if got != c.want {
			t.Errorf("%s/%s with %q: got %q, want %q", c.namespace, c.name, c.url, got, c.want)
		}
	}
}

func TestJudgeToken(t *testing.T) {
	ours, owner := coder.Endpoint{URL: coderA}, probe{user: coder.User{Owner: true}}
	rejected, silence := probe{err: &coder.Error{Kind: coder.Unauthorized}}, probe{err: errors.New("no answer")}
	for name, c := range map[string]struct {
		held  heldToken
		probe probe
		want  outcome
	}{
		"an Owner's, exposed":  {heldToken{endpoint: ours, exposed: true}, owner, outcomeProblem},
		"an Owner's, supplied": {heldToken{endpoint: ours, supplied: true}, owner, outcomeOK},
		"a member's, exposed":  {heldToken{endpoint: ours, exposed: true}, probe{}, outcomeOK},
		"expired, exposed":     {heldToken{endpoint: ours, exposed: true}, rejected, outcomeOK},
		"expired, supplied":    {heldToken{endpoint: ours, supplied: true}, rejected, outcomeWarning},
		"with no answer":       {heldToken{endpoint: ours, exposed: true}, silence, outcomeUnchecked},
		"of no Coder of ours":  {heldToken{exposed: true}, probe{}, outcomeUnchecked},
	} {
		if got, text := judgeToken(c.held, c.probe); got != c.want {
			t.Errorf("%s: got %s: %s", name, got, text)
		}
	}
}

func TestJudgeKubernetes(t *testing.T) {
	for minor, want := range map[string]outcome{
		"29": outcomeProblem, "30": outcomeOK, "31+": outcomeOK, "": outcomeUnchecked,
	} {
		if got := judgeKubernetes("", version.Info{Major: "1", Minor: minor}); got.Outcome != want {
			t.Errorf("1.%s: got %v", minor, got)
		}
	}
}

func TestTheRightsOfAnOperatorForAllNamespacesAreAskedForOnce(t *testing.T) {
	namespacesAsked := func(served ...string) string {
		operator := presence.Operator{Namespace: "own", Description: &presence.Description{Namespaces: served}}
		rights, err := neededRights(operator, []string{"a", "b"})
		wantError(t, "rights", err, "")
		asked := map[string]bool{}
		for _, r := range rights {
			asked[r.Namespace] = true
		}
		return fmt.Sprint(asked)
	}
	if all, scoped := namespacesAsked(), namespacesAsked("a", "c"); all != "map[:true own:true]" ||
		scoped != "map[a:true own:true]" {
		t.Errorf("got %s and %s", all, scoped)
	}
}
