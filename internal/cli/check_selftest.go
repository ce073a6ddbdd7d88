package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/coder"
	"coder-key-operator/internal/connection"
	"coder-key-operator/internal/presence"
	"coder-key-operator/internal/redact"
)

const (
	selfTestTimeout       = 2 * time.Minute
	selfTestPrefix        = "coder-keys-self-test-"
	selfTestTopic   topic = "self-test"
)

// selfTest is the life of one throw-away key object.
type selfTest struct {
	*session
	key     *keyObject
	address coder.Endpoint
	// hidden is true if the caller may not read the Secret, and so has no key to try.
	hidden bool
	// values are the keys that the Secret has held, oldest first.
	values  []redact.Secret
	results []result
}

func (s *session) selfTest(ctx context.Context, site site, planeName string) []result {
	s.wait = true
	t := &selfTest{session: s}
	plane := planeNamed(site.planes, s.namespace, planeName)
	if operator := site.operators.For(s.namespace); operator.State != presence.Alive {
		t.say(outcomeUnchecked, "It was not started. %s", operator.Why)
		return t.results
	}
	if !controlPlaneState(plane).ready || !plane.Spec.AIGateway.AllowKeys {
		t.say(outcomeUnchecked, "It needs a Ready control plane %s that allows keys, %s.", planeName, s.scope())
		return t.results
	}
	t.address = s.addressOf(ctx, site, plane)
	name := selfTestPrefix + rand.String(5)
	t.key = &keyObject{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}}
	t.key.Spec.ControlPlaneRef.Name, t.key.Spec.SecretName = planeName, name

	// A closed pipe or terminal must not end the process before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	_ = t.step(ctx, "issue", 1, t.issue) && t.step(ctx, "rotate", 2, t.rotate) && t.step(ctx, "revoke", 1, t.revoke)
	// An interrupt ends the steps, and not the cleanup.
	t.step(context.WithoutCancel(ctx), "clean up", 0, t.cleanUp)
	return t.results
}

// addressOf returns how to reach a control plane's Coder, with no token. Where the caller may read the connection
// Secret, that includes its authority, client certificate and headers.
func (s *session) addressOf(ctx context.Context, site site, plane *controlPlane) coder.Endpoint {
	holder := plane
	if from := plane.Spec.SharedFrom; from != nil {
		holder = planeNamed(site.holders(), from.Namespace, from.Name)
	}
	secret, _ := s.connectionSecret(ctx, holder) // It has no data after an error.
	endpoint, err := connection.ParseSupplied(secret.Data, holder.Spec.AllowPlainHTTP)
	if err != nil || endpoint.URL != plane.Status.URL {
		return coder.Endpoint{URL: plane.Status.URL}
	}
	return endpoint.WithToken("")
}

func (t *selfTest) say(o outcome, format string, args ...any) {
	r := selfTestTopic.only(o, format, args...)
	t.printResults(r)
	t.results = append(t.results, r...)
}

// step does one thing, after which Coder is to accept the latest few keys and no other.
func (t *selfTest) step(ctx context.Context, name string, valid int, do func(context.Context) error) (passed bool) {
	start := t.now()
	if err := do(ctx); ctx.Err() != nil {
		t.say(outcomeUnchecked, "%s was interrupted.", name)
		return false
	} else if err != nil {
		t.say(outcomeProblem, "%s: %s", name, explain(err))
		return false
	}
	done := fmt.Sprintf("%s took %s", name, t.now().Sub(start).Round(time.Millisecond))
	if len(t.values) == 0 {
		return true
	}
	switch wrong, err := t.askCoder(ctx, valid); {
	case err != nil:
		t.say(outcomeUnchecked, "%s by the operator's word, but Coder was not asked: %v.", done, err)
	case wrong != "":
		t.say(outcomeProblem, "%s by the operator's word, but Coder %s.", done, wrong)
		return false
	default:
		t.say(outcomeOK, "%s. Coder accepts %s and refuses %d, as it should.",
			done, count(valid, "key"), len(t.values)-valid)
	}
	return true
}

// askCoder tries each key at the gateways' door, and says which answer was wrong, if any.
func (t *selfTest) askCoder(ctx context.Context, valid int) (wrong string, err error) {
	if t.hidden {
		return "", errors.New("you may not read the Secret")
	}
	api, err := t.reachCoder(ctx, t.address, t.key.Status.DeploymentID)
	if err != nil {
		return "", err
	}
	for i, value := range t.values {
		accepted, err := api.KeyAccepted(ctx, value)
		switch wanted := i >= len(t.values)-valid; {
		case err != nil:
			return "", err
		case accepted && !wanted:
			return fmt.Sprintf("still accepts key %d of %d", i+1, len(t.values)), nil
		case wanted && !accepted:
			return fmt.Sprintf("refuses key %d of %d", i+1, len(t.values)), nil
		}
	}
	return "", nil
}

func (t *selfTest) issue(ctx context.Context) error {
	if err := t.client.Create(ctx, t.key); err != nil {
		return err
	}
	return t.awaitNewKey(ctx, "the first key", func(*keyObject) bool { return true })
}

func (t *selfTest) rotate(ctx context.Context) error {
	patch := client.MergeFrom(t.key.DeepCopy())
	t.key.Spec.Rotation.Trigger = "self-test"
	if err := t.client.Patch(ctx, t.key, patch); err != nil {
		return err
	}
	return t.awaitNewKey(ctx, "the rotation", func(key *keyObject) bool { return len(key.Status.RetiringKeys) > 0 })
}

func (t *selfTest) revoke(ctx context.Context) error {
	patch := client.MergeFrom(t.key.DeepCopy())
	t.key.Spec.Rotation.RevokeBelowSerial = t.key.Status.NextSerial
	if err := t.client.Patch(ctx, t.key, patch); err != nil {
		return err
	}
	return t.awaitNewKey(ctx, "the revocation", func(key *keyObject) bool {
		return key.Status.CurrentKey.Serial >= key.Spec.Rotation.RevokeBelowSerial && len(key.Status.RetiringKeys) == 0
	})
}

// awaitNewKey waits until the object is Ready and done, and notes the key that its Secret then holds.
func (t *selfTest) awaitNewKey(ctx context.Context, what string, done func(*keyObject) bool) (err error) {
	t.key, err = newKeyGoal(what, func(key *keyObject) (bool, error) {
		return keyState(key).healthy() && hasOwnKey(key) && done(key), t.issueIsStopped(key)
	}, func(context.Context, *keyObject) {}).follow(ctx, t.session, t.key)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{}
	if err := t.get(ctx, t.key.Spec.SecretName, secret); apierrors.IsForbidden(err) {
		t.hidden = true
	} else if err != nil {
		return err
	} else if secret.Annotations[v1alpha1.KeyNameAnnotation] != t.key.Status.CurrentKey.Name {
		return errors.New("the Secret does not hold the key that status names")
	}
	t.values = append(t.values, redact.Secret(secret.Data[v1alpha1.KeyData]))
	return nil
}

// cleanUp goes by the name, because a create whose answer was lost may have made the object all the same.
func (t *selfTest) cleanUp(ctx context.Context) error {
	err := t.client.Delete(ctx, t.key)
	if isAbsent(err) || apierrors.IsForbidden(err) && t.key.UID == "" {
		return nil
	}
	if err == nil {
		never := func(*keyObject) (bool, error) { return false, nil }
		_, err = newKeyGoal("the deletion", never, nil).follow(ctx, t.session, t.key)
	}
	if !errors.Is(err, errDeleted) {
		return fmt.Errorf("%s may be left, and its key with it: %w; see %s",
			t.key.Name, err, t.suggest("status", t.key.Name))
	}
	return nil
}
