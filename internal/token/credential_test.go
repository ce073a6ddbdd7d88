package token

import (
	"testing"
	"time"

	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/redact"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness/fixture"
)

const day = 24 * time.Hour

var (
	now   = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	owner = keyname.OwnerOf("01234567-89ab-cdef-0123-456789abcdef")
)

// logIn returns a Coder, and the credential of its Owner's token of the given name.
func logIn(options codersim.Options, tokenName string) (*codersim.Server, *Credential) {
	server := codersim.New(options)
	server.AddUser("admin", codersim.Owner)
	endpoint := coder.Endpoint{URL: url, Token: redact.Secret(server.AddToken("admin", tokenName, day).Value)}
	client := coder.New(endpoint, coder.Options{Now: func() time.Time { return now }, Transport: server})
	return server, &Credential{Client: client}
}

func TestAMintedTokenIsDueAfterAThirdOfItsLifeByOurClock(t *testing.T) {
	for _, c := range []struct{ limit, skew, want time.Duration }{
		{7 * day, 0, 56 * time.Hour}, {365 * day, 0, 56 * time.Hour},
		{3 * time.Hour, 0, time.Hour}, {3 * time.Hour, -2 * time.Hour, time.Hour},
	} {
		skewed := func() time.Time { return now.Add(c.skew) }
		_, supplied := logIn(codersim.Options{MaxTokenLifetime: c.limit, Now: skewed}, "supplied")
		successor, failure := supplied.Mint(t.Context(), owner.Name(0), 7*day, now)
		if failure.Exists() {
			t.Fatal(failure)
		}
		if got := successor.RenewAt.Sub(now); got != c.want || !successor.MintedBy(owner) {
			t.Errorf("%+v: %s is due after %s", c, successor.Token.Name, got)
		}
	}
}

func TestASweepTakesOnlyOurUnheldTokensAndItsOwnLast(t *testing.T) {
	const foreign = "ck8s-ffffffffffffffffffffffffffffffff-1"
	server, credential := logIn(codersim.Options{}, owner.Name(0))
	held := server.AddToken("admin", owner.Name(1), day)
	for _, name := range []string{owner.Name(2), owner.Name(3), foreign, "supplied"} {
		server.AddToken("admin", name, day)
	}
	if _, failure := credential.Sweep(t.Context(), owner, 3, redact.Secret(held.Value)); failure.Exists() {
		t.Fatal(failure)
	}
	var left []string
	for _, token := range server.Tokens() {
		left = append(left, token.Name)
	}
	fixture.Same(t, left, []string{owner.Name(1), owner.Name(3), foreign, "supplied"})
}

func TestTheTokenGoesOnlyToWhatAnswersLikeCoder(t *testing.T) {
	server, credential := logIn(codersim.Options{}, "supplied")
	server.InjectFunc(func(r codersim.Request) codersim.Fault {
		if r.Token != "" {
			t.Errorf("the token came with the call %q", r.Call)
		}
		return codersim.ProxyHTML
	})
	fixture.Same(t, credential.Verify(t.Context()), false)
	fixture.Same(t, credential.Problem.Reason, "NotCoder")
}
