package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/presence"
	"coder-key-operator/internal/redact"
)

// concurrentProbes keeps far below Coder's rate limit.
const concurrentProbes = 8

var errNoCoderOfOurs = errors.New("it does not lie beside the URL of a control plane, so it was sent nowhere")

// heldToken is a Secret with a Coder token in it.
type heldToken struct {
	secret *corev1.Secret
	// endpoint is zero unless the token lies beside the URL of a control plane.
	endpoint coder.Endpoint
	// supplied is true for a connection Secret, and exposed for one outside the operator's namespace.
	supplied, exposed bool
}

// probe is Coder's answer to "whose token is this?".
type probe struct {
	user coder.User
	err  error
}

// findTokens picks the Secrets that matter. Anyone can write a URL into a Secret, so only that of a control plane is
// ever called, and only with the token that came with it.
func findTokens(secrets []corev1.Secret, planes []*controlPlane, operators []presence.Operator) (tokens []heldToken) {
	isToken := func(value []byte) bool { return coder.LooksLikeToken(redact.Secret(bytes.TrimSpace(value))) }
	for i := range secrets {
		secret := &secrets[i]
		held := heldToken{secret: secret}
		held.exposed = !slices.ContainsFunc(operators,
			func(o presence.Operator) bool { return o.Namespace == secret.Namespace })
		for _, plane := range planes {
			held.supplied = held.supplied ||
				plane.Namespace == secret.Namespace && plane.Spec.ConnectionSecretName == secret.Name
			if held.endpoint.URL != "" || len(secret.Data[v1alpha1.URLData]) == 0 {
				continue
			}
			endpoint, err := connection.ParseSupplied(secret.Data, plane.Spec.AllowPlainHTTP)
			if err == nil && endpoint.URL == plane.Status.URL {
				held.endpoint = endpoint
			}
		}
		holdsToken := held.endpoint.URL != "" || slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), isToken)
		if holdsToken && (held.supplied || held.exposed) {
			tokens = append(tokens, held)
		}
	}
	return tokens
}

func (s *session) checkTokens(ctx context.Context, site site) []result {
	const t topic = "tokens"
	const outOfSight = "The supplied token lies there, and you may not read it."
	secrets, err := s.listOpaqueSecrets(ctx)
	if err != nil {
		return t.only(outcomeUnchecked, "%v", err)
	}
	var said verdicts
	for _, namespace := range site.hiddenSources {
		said.add(outcomeUnchecked, outOfSight, "namespace "+namespace)
	}
	for _, source := range site.sources {
		if secret, err := s.connectionSecret(ctx, source); err != nil {
			said.add(outcomeUnchecked, outOfSight, "namespace "+source.Namespace)
		} else if secret.UID != "" {
			secrets = append(secrets, *secret)
		}
	}
	s.noteMissingSecrets(&said, site, secrets)
	tokens := findTokens(secrets, slices.Concat(site.planes, site.sources), site.operators.Operators)
	probes := s.probeTokens(ctx, site, tokens)
	cleared := true
	for _, held := range tokens {
		o, text := judgeToken(held, probes[held.endpoint])
		said.add(o, text, "Secret "+s.nameOf(held.secret))
		cleared = cleared && (!held.exposed || o == outcomeOK || o == outcomeWarning)
	}
	results := said.results(t)
	if cleared {
		results = append(results, t.says(outcomeOK,
			"No Opaque Secret %s has a working Owner's token, outside the operator's namespace.", s.scope()))
	}
	return results
}

func (s *session) noteMissingSecrets(said *verdicts, site site, secrets []corev1.Secret) {
	for _, plane := range site.holders() {
		exists := slices.ContainsFunc(secrets, func(secret corev1.Secret) bool {
			return secret.Namespace == plane.Namespace && secret.Name == plane.Spec.ConnectionSecretName
		})
		if !exists && !slices.Contains(site.sources, plane) {
			said.add(outcomeWarning, "Its connection Secret is gone. "+rebuildWarning, "control plane "+s.nameOf(plane))
		}
	}
}

const rebuildWarning = "The operator goes on with a token of its own, but a rebuilt cluster could not start from " +
	"this: it would need connect with a fresh token."

func judgeToken(held heldToken, p probe) (outcome, string) {
	if held.endpoint.URL == "" {
		p.err = errNoCoderOfOurs
	}
	switch rejected := coder.Classify(p.err).Kind == coder.Unauthorized; {
	case rejected && held.supplied:
		return outcomeWarning, "The supplied token has expired, or was deleted. " + rebuildWarning
	case rejected:
		return outcomeOK, "Coder no longer accepts its token."
	case p.err != nil:
		return outcomeUnchecked, fmt.Sprintf("Whether its token works is not known: %v.", p.err)
	case p.user.Owner && held.exposed:
		return outcomeProblem, "It holds a working token of the Coder Owner " + p.user.Name + ", for all who can " +
			"read Secrets there. Convert the control plane with connect --shared, or remove the Secret, and " +
			"then remove that token in Coder."
	case p.user.Owner:
		return outcomeOK, "The supplied token still works."
	case held.supplied:
		return outcomeWarning, "The supplied token is not an Owner's. " + rebuildWarning
	default:
		return outcomeOK, "Its token is not an Owner's."
	}
}

// probeTokens asks once for each token, however many Secrets hold it, and once for each Coder who it is.
func (s *session) probeTokens(ctx context.Context, site site, tokens []heldToken) map[coder.Endpoint]probe {
	probes, coders := map[coder.Endpoint]probe{}, map[coder.Endpoint]func() (*coder.Client, error){}
	asked := map[coder.Endpoint]bool{{}: true}
	var mu sync.Mutex
	var probing errgroup.Group
	probing.SetLimit(concurrentProbes)
	for _, held := range tokens {
		if asked[held.endpoint] {
			continue
		}
		asked[held.endpoint] = true
		address := held.endpoint.WithToken("")
		if coders[address] == nil {
			coders[address] = sync.OnceValues(func() (*coder.Client, error) {
				return s.reachCoder(ctx, address, site.deploymentAt(address.URL))
			})
		}
		reach := coders[address]
		probing.Go(func() error {
			var p probe
			api, err := reach()
			if p.err = err; err == nil {
				p.user, p.err = api.WithToken(held.endpoint.Token).Me(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			probes[held.endpoint] = p
			return nil
		})
	}
	_ = probing.Wait() // Each probe keeps its error.
	return probes
}

// reachCoder makes sure, with no token, that the address leads from here to the operator's Coder. A name inside
// the cluster may lead elsewhere on this machine.
func (s *session) reachCoder(ctx context.Context, address coder.Endpoint, deployment string) (*coder.Client, error) {
	api := coder.New(address, coder.Options{Now: s.now})
	build, err := api.BuildInfo(ctx)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s does not answer this machine as Coder: %s", address.URL, coder.Classify(err).Text)
	case build.DeploymentID != deployment:
		return nil, fmt.Errorf("from this machine, %s is not known to be the operator's Coder", address.URL)
	default:
		return api, nil
	}
}
