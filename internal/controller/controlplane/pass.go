package controlplane

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/internal/plane"
	"coder-key-operator/internal/token"
)

// memory is what a process keeps of a token between passes.
type memory struct {
	// held is the token that the connection uses, or nil. content is what its Secret should hold.
	held    *token.Credential
	content token.Stored
	former  former
	survey  survey
	// fenced is the serial at which no mint was under way.
	fenced int64

	attempts plane.Attempts
	// input is what the attempts were made with. When a person changes it, every step is tried at once.
	input string
}

// former is our token at a Coder that the control plane has left. If the move was a mistake and is undone, the supplied
// token that comes back has probably expired, and this is the only one that works. If the process ends, it expires.
type former struct {
	*token.Credential
	origin string
	until  time.Time
}

// pass is one reconcile of one name.
type pass struct {
	*reconciler
	*memory
	name types.NamespacedName
	now  time.Time

	// object is nil if the control plane is gone.
	object *v1alpha1.CoderControlPlane
	// supplied is zero if the connection Secret gives nothing usable.
	supplied        coder.Endpoint
	suppliedVersion string
	suppliedProblem condition.Verdict
	// secret is the token Secret if it is ours, and oldSecret the one that an earlier release has left.
	secret, oldSecret *corev1.Secret
	secretState       plane.SecretState
	needed            bool
}

// world describes the pass as it stands, with no token in it.
func (p *pass) world() plane.World {
	secret := token.SecretName(p.namespace, p.name)
	w := plane.World{
		Now: p.now, Object: p.object, OldSecret: p.oldSecret != nil, FormerUntil: p.former.until, Attempts: p.attempts,
		Secret:   plane.Secret{Namespace: secret.Namespace, Name: secret.Name, State: p.secretState},
		Supplied: plane.Supplied{Version: p.suppliedVersion, URL: p.supplied.URL, Problem: p.suppliedProblem},
	}
	digest := token.Digest(p.supplied)
	w.Supplied.IsFormerOrigin = p.former.origin == digest
	if p.held == nil {
		return w
	}

	endpoint := p.held.Endpoint()
	w.Token = plane.Token{
		URL: endpoint.URL, Problem: p.held.Problem,
		Ours: p.held.MintedBy(p.owner(p.content)), Replace: p.content.Replace,
		RenewAt: p.held.RenewAt, SweepAt: p.survey.next, LetGoAt: p.content.Since, Needed: p.needed,
	}
	if c := p.held; c.Verified {
		w.Token.Identity = &plane.Identity{
			Version: c.Build.Version, DeploymentID: c.Build.DeploymentID,
			Username: c.User.Name, IsOwner: c.User.Owner, ExpiresAt: c.Token.ExpiresAt,
		}
	}
	// Invariant: a token, and all that goes with it, is sent only to the URL that it came with.
	if p.supplied.URL == endpoint.URL && !p.maySteer(endpoint) {
		w.Supplied.IsOrigin, w.Supplied.IsHeld = p.content.Origin == digest, p.supplied.Token == endpoint.Token
		w.Supplied.NewTransport = p.supplied.WithToken(endpoint.Token) != endpoint
		w.Supplied.Expired = p.survey.expired == digest
	}
	return w
}

// maySteer reports whether the connection Secret brings a new kind of header from a namespace that may be a team's.
// A proxy may route by it, so it is sent only with the token that came with it, never with ours (P7).
func (p *pass) maySteer(held coder.Endpoint) bool {
	for line := range strings.Lines(string(p.supplied.Headers)) {
		if name, _, _ := strings.Cut(line, "="); !strings.Contains("\n"+string(held.Headers), "\n"+name+"=") {
			return p.name.Namespace != p.namespace
		}
	}
	return false
}

// owner is the control plane whose name the minted tokens carry, or "" if it vanished without letting go of them.
func (p *pass) owner(content token.Stored) keyname.Owner {
	if p.object == nil {
		return content.Outlives
	}
	return cmp.Or(content.Outlives, keyname.OwnerOf(p.object.UID))
}

// oldSecretName is where an earlier release kept the token.
func (p *pass) oldSecretName() types.NamespacedName {
	return types.NamespacedName{Namespace: p.name.Namespace, Name: p.name.Name + v1alpha1.TokenSecretSuffix}
}
