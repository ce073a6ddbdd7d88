package integration

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/fake/codersim"
	"coder-key-operator/test/harness"
)

func (s *scene) awaitGone(object client.Object, limit time.Duration) {
	s.t.Helper()
	s.Until(object.GetName()+" is gone", limit, func() bool { return s.Gone(object) })
}

func (s *scene) deleteObject() {
	s.t.Helper()
	object := s.Key(name)
	s.Delete(object)
	s.awaitGone(object, atOnce)
}

// connectAnother adds a second control plane.
func (s *scene) connectAnother(coder *harness.Coder) {
	secret := s.ConnectionSecret(coder)
	secret.Name = "another"
	s.Create(secret)
	plane := &v1alpha1.CoderControlPlane{ObjectMeta: s.Meta("another")}
	plane.Spec.ConnectionSecretName, plane.Spec.AIGateway.AllowKeys = secret.Name, true
	s.Create(plane)
}

func TestDeletionRevokesEveryKeyAtOnce(t *testing.T) {
	s := issued(t)
	s.Coder.StartGateway(s.value())
	s.rotate(1)
	s.edit(func(spec *keySpec) { spec.Suspend = true })
	s.deleteObject()
	s.wantInCoder()
	equal(t, "cleanup records", len(s.Records()), 0)
}

func TestDeletionWaitsForCoderAndSaysSo(t *testing.T) {
	s := issued(t)
	object := s.Key(name)
	s.Coder.SetDown(true)
	s.Delete(object)
	says(t, s.await(v1alpha1.ReasonCoderUnavailable, nextList).Message, "Deletion waits")
	s.Jump(day)
	equal(t, "the object is gone", s.Gone(object), false)

	s.Coder.SetDown(false)
	s.awaitGone(object, 2*time.Minute)
	s.wantInCoder()
}

func TestRetainLeavesTheCurrentKeyAndTheSecret(t *testing.T) {
	s := issued(t)
	s.rotate(1)
	s.edit(func(spec *keySpec) { spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	s.deleteObject()
	s.Jump(time.Hour)
	s.wantInCoder(1)
	equal(t, "the key in the Secret", s.KeyInSecret(name), s.keyName(1))
	equal(t, "the Secret's owners", s.Secret(name).OwnerReferences, nil)
}

func TestARecordCatchesACreateThatLandsAfterTheObjectHasGone(t *testing.T) {
	for policy, left := range map[v1alpha1.DeletionPolicy][]int{
		v1alpha1.DeletionPolicyRevoke: nil, v1alpha1.DeletionPolicyRetain: {1},
	} {
		t.Run(string(policy), func(t *testing.T) {
			s := connected(t)
			s.Coder.Inject(codersim.CreateKey, codersim.Late, 1)
			s.create(func(spec *keySpec) { spec.DeletionPolicy = policy })
			s.awaitKey(1, atOnce)
			sent := s.status().LastUncertainCreateTime
			s.deleteObject()

			s.jumpTo(sent.Add(day - 2*time.Minute))
			equal(t, "a create was held", s.Coder.Land(), true)
			s.awaitInCoder(recheck, left...)
			equal(t, "cleanup records inside the day", len(s.Records()), 1)
			s.Until("the record is finished", 2*time.Minute+nextList, func() bool { return len(s.Records()) == 0 })
			s.wantInCoder(left...)
		})
	}
}

func TestARecordIgnoresACopyOfItsCoderAtAnotherURL(t *testing.T) {
	s := issued(t)
	object, plane := s.Key(name), s.ControlPlane()
	s.Coder.SetDown(true)
	s.Delete(plane)
	s.Delete(object)
	s.RunFor(time.Minute)
	equal(t, "the object is gone before its 2 minutes", s.Gone(object), false)
	s.awaitGone(object, time.Minute+nextList)
	s.awaitGone(plane, recheck)

	staging := s.NewCoder(codersim.Options{})
	staging.SetDeploymentID(s.Coder.DeploymentID())
	staging.AddKey(s.keyName(0))
	s.connectAnother(staging)
	s.RunFor(time.Minute)
	equal(t, "the serials in the copy", s.serialsIn(staging), []int{0})
	equal(t, "cleanup records", len(s.Records()), 1)
}

func TestDeletionDuringACreateLeavesNoKey(t *testing.T) {
	s := connected(t)
	inFlight := s.holdCreate()
	object := s.create()
	inFlight()
	s.Delete(object)
	s.release()
	s.awaitGone(object, atOnce)
	s.wantInCoder()
}

func TestAnObjectCreatedAgainUnderItsNameStartsAfresh(t *testing.T) {
	s := issued(t)
	s.deleteObject()
	s.create()
	s.await(v1alpha1.ReasonSecretNotOwned, atOnce)
	s.Delete(s.Secret(name)) // As the garbage collector would.
	s.awaitKey(0, atOnce)
	equal(t, "the keys in Coder", s.Coder.KeyNames(), []string{s.keyName(0)})
}

func TestRetainSparesAReplacedKeyThatIsBackInTheSecret(t *testing.T) {
	s := issued(t, func(spec *keySpec) { spec.DeletionPolicy = v1alpha1.DeletionPolicyRetain })
	s.rotate(1)
	replaced := s.value()
	s.rotate(2)
	s.edit(func(spec *keySpec) { spec.Suspend = true })
	s.await(v1alpha1.ReasonSuspended, atOnce)
	s.setValue(replaced)
	s.deleteObject()
	s.wantInCoder(1, 2)
}
