package integration

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness"
)

func TestDriftIssuesAKeyAndRetiresTheOldOne(t *testing.T) {
	for title, drift := range map[string]func(*scene){
		"Secret deleted": func(s *scene) { s.Delete(s.Secret(name)) },
		"value removed":  func(s *scene) { s.editSecret(name, func(secret *corev1.Secret) { secret.Data = nil }) },
		"last character": func(s *scene) { s.setValue(s.value()[:42] + "!") },
		"newline added":  func(s *scene) { s.setValue(s.value() + "\n") },
		"replaced wholly": func(s *scene) {
			s.editSecret(name, func(secret *corev1.Secret) {
				secret.Labels, secret.Annotations, secret.Data["key"] = nil, nil, []byte("other")
			})
		},
	} {
		t.Run(title, func(t *testing.T) {
			s := issued(t)
			drift(s)
			s.awaitKey(1, atOnce)
			s.await(v1alpha1.ReasonWaitingForGracePeriod, atOnce)
			between(t, "the old key's grace", s.graceEnd().Sub(s.status().LastDriftReissueTime.Time), grace,
				grace+atOnce)
			s.wantInCoder(0, 1)
		})
	}
}

func TestDriftAgainWithinTheGracePeriodIsAConflict(t *testing.T) {
	s := issued(t)
	s.setValue("theirs")
	s.awaitKey(1, atOnce)
	s.setValue("theirs")
	wantReady(t, s.await(v1alpha1.ReasonSecretConflict, atOnce), false, "something else writes it")
	s.jumpTo(s.status().LastDriftReissueTime.Add(grace - time.Minute))
	equal(t, "creates", s.creates(), 2)
	s.awaitKey(2, time.Minute+atOnce)
}

func TestAReplacedKeyThatIsPutBackIsNotDeletedUnderItsUsers(t *testing.T) {
	s := issued(t)
	old := s.value()
	s.rotate(1)
	s.jumpTo(s.graceEnd().Add(-time.Minute))
	s.setValue(old)
	s.awaitKey(2, atOnce)
	s.Jump(grace - time.Minute)
	s.wantInCoder(0, 1, 2)
}

func TestStrippedMetadataIsPutBackWithoutANewKey(t *testing.T) {
	s := issued(t, func(spec *keySpec) { spec.Rotation.Trigger = "a" })
	before := s.Secret(name)
	s.editSecret(name, func(secret *corev1.Secret) { secret.Labels, secret.Annotations = nil, nil })
	s.Until("the metadata is back", nextList, func() bool { return len(s.Secret(name).Annotations) > 0 })
	equal(t, "labels", s.Secret(name).Labels, before.Labels)
	equal(t, "annotations", s.Secret(name).Annotations, before.Annotations)
	s.staysQuiet(recheck)
	s.wantInCoder(0)
}

func TestSomeoneElsesSecretIsNeverWritten(t *testing.T) {
	s := connected(t)
	theirs := &corev1.Secret{ObjectMeta: s.Meta(name)}
	s.Create(theirs)
	s.create()
	wantReady(t, s.await(v1alpha1.ReasonSecretNotOwned, atOnce), false, "coder-keys adopt")
	s.staysQuiet(time.Minute)
	equal(t, "its resourceVersion", s.Secret(name).ResourceVersion, theirs.ResourceVersion)

	s.Delete(theirs)
	s.awaitKey(0, recheck)
}

func TestSecretsOfOtherObjectsAreOffLimits(t *testing.T) {
	s := issued(t)
	for secretName, reason := range map[string]v1alpha1.Reason{
		name:                         v1alpha1.ReasonSecretNotOwned,
		harness.ConnectionSecretName: v1alpha1.ReasonSecretNameReserved,
	} {
		version := s.Secret(secretName).ResourceVersion
		rival := s.CreateKey("wants-"+secretName, func(spec *keySpec) { spec.SecretName = secretName })
		s.AwaitReason(rival.Name, reason)
		says(t, s.Key(rival.Name).Status.Conditions[0].Message, "another secretName")
		s.Delete(rival)
		s.awaitGone(rival, atOnce)
		equal(t, "the resourceVersion of "+secretName, s.Secret(secretName).ResourceVersion, version)
	}
	equal(t, "creates", s.creates(), 1)
}

func TestAnImmutableSecretStallsWithNoCreate(t *testing.T) {
	s := issued(t)
	s.editSecret(name, func(secret *corev1.Secret) { secret.Immutable = new(true) })
	s.await(v1alpha1.ReasonSecretWriteRejected, atOnce) // The two edits travel by different watches.
	s.trigger("a")
	wantReady(t, s.await(v1alpha1.ReasonSecretWriteRejected, atOnce), true, "immutable")
	s.staysQuiet(time.Minute)
	s.Delete(s.Secret(name))
	s.awaitKey(1, recheck)
}

func TestARefusedWriteWastesOneKeyAtMost(t *testing.T) {
	s := connected(t)
	restore := s.withhold("", "secrets", "create")
	s.create()
	wantReady(t, s.await(v1alpha1.ReasonSecretWriteRejected, atOnce), false, "forbidden")
	s.awaitInCoder(settleWindow + nextList)
	s.trigger("try again")
	s.RunFor(time.Minute)
	equal(t, "creates", s.creates(), 1)
	equal(t, "consecutiveIssueFailures", s.status().ConsecutiveIssueFailures, 1)

	restore()
	s.awaitKey(1, recheck)
}

func TestAHandedOverSecretGetsOurKeyAndKeepsTheirsAlive(t *testing.T) {
	s := connected(t)
	handMade := s.Coder.AddKey("by-hand")
	s.Create(&corev1.Secret{ObjectMeta: s.Meta(name), StringData: map[string]string{"key": handMade.Secret + "\n"}})
	consumer := s.createDeployment("consumer", usesVolume)
	object := s.create()
	s.await(v1alpha1.ReasonSecretNotOwned, atOnce)

	s.editSecret(name, func(secret *corev1.Secret) {
		secret.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(object, v1alpha1.GroupVersion.WithKind(keyKind)),
		}
	})
	s.awaitKey(0, recheck)
	s.awaitHandedOver(v1alpha1.UseNever, nextList)
	equal(t, "handedOverKey", s.status().HandedOverKey, &v1alpha1.CoderAIGatewayKeyHandedOver{
		ID: handMade.ID, Name: handMade.Name, Use: v1alpha1.UseNever, DeploymentID: s.Coder.DeploymentID(),
	})
	s.awaitEvent(corev1.EventTypeWarning, "KeyHandedOver", handMade.Name)
	s.wantRollouts(1, consumer)

	s.Pass(2 * day)
	s.deleteObject()
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{handMade.Name})
}

func TestTheTemplateIsKeptOnTheSecretWithoutANewKey(t *testing.T) {
	s := issued(t, func(spec *keySpec) {
		spec.SecretTemplate = &v1alpha1.CoderSecretTemplate{
			Labels:      map[string]string{"team": "a", "tier": ""},
			Annotations: map[string]string{"example.com/copy-to": "b"},
		}
	})
	hasLabels := func(want map[string]string) func() bool {
		want[v1alpha1.ManagedByLabel] = v1alpha1.Manager
		return func() bool { return maps.Equal(s.Secret(name).Labels, want) }
	}
	equal(t, "the labels are there from the start", hasLabels(map[string]string{"team": "a", "tier": ""})(), true)
	equal(t, "the annotation", s.Secret(name).Annotations["example.com/copy-to"], "b")

	s.editSecret(name, func(secret *corev1.Secret) { secret.Labels["team"], secret.Labels["theirs"] = "z", "x" })
	s.Eventually("our label is back", hasLabels(map[string]string{"team": "a", "tier": "", "theirs": "x"}))
	s.edit(func(spec *keySpec) { spec.SecretTemplate = nil })
	s.Eventually("only ours are removed", hasLabels(map[string]string{"theirs": "x"}))
	equal(t, "the annotation", s.Secret(name).Annotations["example.com/copy-to"], "")
	s.staysQuiet(time.Minute)
	equal(t, "creates", s.creates(), 1)
}
