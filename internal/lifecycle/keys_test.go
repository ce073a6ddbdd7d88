package lifecycle

import (
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/test/harness/fixture"
)

func TestACondemnedKeyIsCalledDeletedOnlyOnCodersWord(t *testing.T) {
	for want, arrange := range map[string]func(*world){
		"is deleted in Coder": (*world).keyDeleted,
		"Coder does not list": func(w *world) { w.list.Keys, w.sighting.EverListed = nil, false },
	} {
		w := steady(ListLag)
		w.deleted()
		arrange(w)
		if events := w.decide(t).Events; len(events) != 1 || !strings.Contains(events[0].Message, want) {
			t.Errorf("got %+v, want %q", events, want)
		}
	}
}

func TestARevokedKeyThatALaggingListStillShowsIsNoOrphan(t *testing.T) {
	w := steady(time.Minute)
	w.replacedKey()
	w.spec.Rotation.RevokeBelowSerial = 20
	w.remove(w.store(t).Step.Key.ID)
	w.store(t)

	w.listKey(19)
	stillListed := condition.New(v1alpha1.ReasonCoderUnavailable, "Still listed.")
	w.Coder.Deletes[keyOf(19).ID] = DeleteResult{Serial: 19, Problem: stillListed}
	plan := w.decide(t)
	fixture.Same(t, gist(plan), "delete 19")
	fixture.Same(t, plan.Step.Unnamed, false)
}
