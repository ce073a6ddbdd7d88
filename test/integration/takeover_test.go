package integration

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"coder-key-operator/api/v1alpha1"
)

// offer makes a Secret by hand, with the consent that the scene's object may take it over, and retire its key.
func (s *scene) offer(value string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: s.Meta(name), StringData: map[string]string{"key": value}}
	secret.Annotations = map[string]string{v1alpha1.AdoptByAnnotation: name, v1alpha1.RetireOldKeyAnnotation: "true"}
	s.Create(secret)
	return secret
}

func (s *scene) awaitHandedOver(use v1alpha1.KeyUse, limit time.Duration) {
	s.t.Helper()
	s.Until("the handed-over key is "+string(use), limit, func() bool {
		handed := s.status().HandedOverKey
		return handed != nil && handed.Use == use
	})
}

func (s *scene) hasKeyInCoder(keyName string) bool {
	return slices.Contains(s.Coder.KeyNames(), keyName)
}

func TestBackingOutOfATakeoverLosesNothing(t *testing.T) {
	s := connected(t, func(spec *planeSpec) { spec.AIGateway.AllowKeys = false })
	secret := s.offer(s.Coder.AddKey("by-hand").Secret)
	s.create()
	s.await(v1alpha1.ReasonNotAllowed, atOnce)
	s.deleteObject()
	equal(t, "the Secret's resourceVersion", s.Secret(name).ResourceVersion, secret.ResourceVersion)
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{"by-hand"})
}

func TestAnOldKeyThatIsHandedOverGoesOnceUnusedAndNeverAtADeadline(t *testing.T) {
	s := connected(t)
	handMade := s.Coder.AddKey("by-hand")
	gateway := s.Coder.StartGateway(handMade.Secret)
	s.offer(handMade.Secret + "\n")
	s.create()
	s.awaitKey(0, atOnce)
	s.await(v1alpha1.ReasonWaitingForGracePeriod, nextList)

	s.Pass(3 * day)
	s.RunFor(5 * time.Minute)
	s.await(v1alpha1.ReasonWaitingForConsumers, atOnce)
	s.awaitHandedOver(v1alpha1.UseInUse, atOnce)
	equal(t, "the gateway has exited", gateway.Exited(), false)

	gateway.Stop(0)
	s.awaitHandedOver(v1alpha1.UseGone, 5*time.Minute)
	s.await(v1alpha1.ReasonReady, atOnce)
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{s.keyName(0)})
}

func TestTheValueDecidesWhichFormerObjectsKeysAreInherited(t *testing.T) {
	const former, other = "ck8s-0123456789abcdef0123456789abcdef-", "ck8s-ffffffffffffffffffffffffffffffff-"
	s := connected(t)
	s.Coder.AddKey(former + "3")
	held, others := s.Coder.AddKey(former+"4"), s.Coder.AddKey(other+"4")
	secret := s.offer(held.Secret)
	s.Edit(secret, func() {
		secret.Annotations[v1alpha1.KeyNameAnnotation], secret.Annotations[v1alpha1.KeyIDAnnotation] = others.Name,
			others.ID
	})
	s.create()
	s.await(v1alpha1.ReasonWaitingForGracePeriod, nextList)
	s.Jump(grace - time.Minute)
	equal(t, "the keys inside the grace period", len(s.Coder.KeyNames()), 4)
	s.awaitHandedOver(v1alpha1.UseGone, 2*time.Minute)
	s.await(v1alpha1.ReasonReady, nextList)
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{others.Name, s.keyName(0)})
}

func TestALiveObjectsKeyCannotBeHandedOver(t *testing.T) {
	s := connected(t)
	s.CreateKey("alive")
	theirs := s.AwaitReason("alive", v1alpha1.ReasonReady).Status.CurrentKey.Name
	s.offer(string(s.Secret("alive").Data["key"]))
	s.create()
	s.awaitKey(0, atOnce)
	s.awaitEvent(corev1.EventTypeWarning, "KeyNotInherited", theirs)
	s.Pass(2 * grace)
	s.RunFor(time.Minute)
	equal(t, "the other object's key is there", s.hasKeyInCoder(theirs), true)
}
