//go:build coder

package realcoder_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/realcoder"
)

const (
	tokenLifetime = 30 * time.Second
	// renewals are enough to outlast the supplied token, since one is due each third of a lifetime.
	renewals = 5
)

// run is the real operator, on the real clock, with a real Coder.
type run struct {
	*harness.Env
	t     *testing.T
	coder *realcoder.Coder
	// tokenIDs has every token that Coder has listed, by name.
	tokenIDs map[string]string
}

func TestTheOperatorOnAnUnlicensedCoder(t *testing.T) {
	r := &run{Env: harness.New(t, harness.Options{RealClock: true}), t: t, tokenIDs: map[string]string{}}
	var err error
	r.coder, err = realcoder.Start(t.Context(), "--max-admin-token-lifetime", tokenLifetime.String())
	r.Must(err)
	defer r.coder.Stop()

	r.connect()
	key := r.CreateKey("gateway")
	r.AwaitReason("gateway", v1alpha1.ReasonLicenseRequired)
	r.watchRenewals()

	r.Delete(key)
	r.Eventually("the key object has gone", func() bool { return r.Gone(key) })
	plane := r.ControlPlane()
	r.Delete(plane)
	r.Eventually("the control plane has gone", func() bool { return r.Gone(plane) })
	if minted := r.minted(); len(minted) > 0 || len(r.tokens()) != 1 {
		t.Errorf("Coder has %d tokens, with %d minted ones; want only the supplied one", len(r.tokens()), len(minted))
	}
	for name, id := range r.tokenIDs {
		if strings.Contains(r.Logs(), id) {
			t.Errorf("the operator's log has the ID of token %s", name)
		}
	}
}

func (r *run) connect() {
	supplied, err := r.coder.AddToken(r.t.Context(), "supplied", tokenLifetime)
	r.Must(err)
	r.Create(r.ConnectionSecret(&harness.Coder{URL: r.coder.URL, Token: supplied}))
	start := time.Now()
	r.CreateControlPlane()
	var status v1alpha1.CoderControlPlaneStatus
	r.Eventually("the control plane says that it needs a licence", func() bool {
		status = r.ControlPlane().Status
		return harness.Reason(status.Conditions) == v1alpha1.ReasonLicenseRequired
	})
	r.t.Logf("after %v, Coder %s: %s", time.Since(start).Round(time.Millisecond), status.Version,
		harness.Ready(status.Conditions).Message)
	if status.URL != r.coder.URL || status.Username != "admin" || status.Version == "" || status.DeploymentID == "" {
		r.t.Errorf("the status does not describe this Coder: %+v", status)
	}
}

// watchRenewals requires a valid token throughout, and one minted token after each renewal.
func (r *run) watchRenewals() {
	var held []string
	start := time.Now()
	for len(held) <= renewals {
		r.Eventually("a new token is the only minted one, and the status has its expiry", func() bool {
			status := r.ControlPlane().Status
			if !status.OperatorAccessReady || status.TokenExpiryTime == nil ||
				status.TokenExpiryTime.Time.Before(time.Now()) {
				r.t.Fatalf("the operator has no valid token: %+v", status)
			}
			minted := r.minted()
			if len(minted) != 1 || slices.Contains(held, minted[0].Name) ||
				status.TokenExpiryTime.Sub(minted[0].ExpiresAt).Abs() > 2*time.Second {
				time.Sleep(250 * time.Millisecond) // The operator shares our rate limit.
				return false
			}
			held = append(held, minted[0].Name)
			return true
		})
		r.t.Logf("after %v: %s", time.Since(start).Round(time.Second), held[len(held)-1])
	}
	if !slices.ContainsFunc(r.tokens(), func(t realcoder.Token) bool {
		return t.Name == "supplied" && t.ExpiresAt.Before(time.Now())
	}) {
		r.t.Error("the supplied token should be there still, and have expired")
	}
}

func (r *run) tokens() []realcoder.Token {
	tokens, err := r.coder.Tokens(r.t.Context())
	r.Must(err)
	for _, token := range tokens {
		r.tokenIDs[token.Name] = token.ID
	}
	return tokens
}

func (r *run) minted() []realcoder.Token {
	return slices.DeleteFunc(r.tokens(), func(token realcoder.Token) bool {
		_, _, ours := keyname.Parse(token.Name)
		return !ours
	})
}
