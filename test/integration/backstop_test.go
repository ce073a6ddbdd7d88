package integration

import (
	"testing"
	"time"

	"coder-key-operator/test/fake/codersim"
)

func TestARevocationBehindALaggingListDoesNotWaitForACallThatHangs(t *testing.T) {
	s := issued(t)
	s.rotate(1)
	s.Coder.SetListLag(3 * time.Second)
	s.RunFor(nextList)
	s.rotate(2)
	s.Coder.Inject(codersim.DeleteKey, codersim.Hang, 1)
	s.edit(func(spec *keySpec) { spec.Rotation.RevokeBelowSerial = 3 })
	s.Eventually("the stolen key is deleted", func() bool { return !s.hasKeyInCoder(s.keyName(2)) })
	equal(t, "creates, which wait for the call that hangs", s.creates(), 3)
	s.Coder.Release()
	s.awaitKey(3, nextList)
}
