package codersim_test

import (
	"strings"
	"testing"
	"time"

	"coder-key-operator/test/fake/codersim"
)

func TestALaggingListShowsThePast(t *testing.T) {
	w := newWorld(codersim.Options{})
	old := w.AddKey("deleted")
	w.pass(time.Minute)
	w.SetListLag(3 * time.Second)
	w.DeleteKey(old.ID)
	w.create("created").expect(t, 201, "")
	listed := func() []bool {
		body := w.get(keysPath).body
		return []bool{strings.Contains(body, `"deleted"`), strings.Contains(body, `"created"`)}
	}
	w.pass(3*time.Second - time.Millisecond)
	expect(t, "the old and the new key, inside the lag", listed(), []bool{true, false})
	expect(t, "the keys that exist", w.keyNames(), []string{"created"})
	w.pass(time.Millisecond)
	expect(t, "the old and the new key, after it", listed(), []bool{false, true})
}

func TestACloneStartsAlikeAndThenSharesNothing(t *testing.T) {
	w := newWorld(codersim.Options{})
	key := w.AddKey("before")
	clone := w.Clone(codersim.Options{Seed: 1, Now: func() time.Time { return w.now }})
	expect(t, "deployment ID", clone.DeploymentID(), w.DeploymentID())
	expect(t, "keys", clone.Keys(), w.Keys())

	w.DeleteKey(key.ID)
	w.ExpireToken(w.token.ID)
	w.SetSwitchedOff("admin", true)
	w.transport = clone
	w.get(keysPath).expect(t, 200, key.ID)
	w.create("after").expect(t, 201, "")
	expect(t, "the original's keys", len(w.Keys()), 0)
}
