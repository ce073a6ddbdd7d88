package cli

import (
	"strings"
	"testing"
	"time"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
)

func keyWithConsumers(sent bool, states string) *keyObject {
	key := rotatedKey(v1alpha1.ReasonWaitingForGracePeriod)
	key.Status.ConsumerRestart = &v1alpha1.CoderAIGatewayKeyRestart{Round: 1, Finished: sent}
	for _, state := range strings.Fields(states) {
		key.Status.Consumers = append(key.Status.Consumers,
			v1alpha1.CoderConsumer{Kind: "Deployment", Name: state, State: v1alpha1.ConsumerState(state)})
	}
	return key
}

func TestARolloutIsFollowedUntilItIsOverOrNeedsAPerson(t *testing.T) {
	for _, c := range []struct {
		sent, blind  bool
		states       string
		over, person bool
	}{
		{sent: false},
		{sent: false, states: "Done"},
		{sent: false, states: "Stuck", person: true},
		{sent: true, over: true},
		{sent: true, blind: true, person: true},
		{sent: true, states: "Done Done", over: true},
		{sent: true, states: "Done Rolling"},
		{sent: true, states: "Manual Rolling"},
		{sent: true, states: "Manual Done", person: true},
		{sent: true, states: "Stuck Rolling", person: true},
	} {
		s, _ := sessionAtNoon()
		key := keyWithConsumers(c.sent, c.states)
		if c.blind {
			scene{keyObject: key}.refused()
		}
		over, err := s.rolloutHasEnded(key)
		if over != c.over || (err != nil) != c.person || c.person && exitCodeOf(err) != exitAttention {
			t.Errorf("%+v: got %t, %v", c, over, err)
		}
	}
}

func TestOnlyWhatIsRollingIsSaidToRestart(t *testing.T) {
	s, out := sessionAtNoon()
	s.reportConsumers(keyWithConsumers(true, "Pending Rolling Stuck Manual Done"), gatewayReads)
	text := out.String()
	if strings.Count(text, "is restarting") != 1 || !strings.Contains(text, "Deployment/Rolling is restarting") ||
		strings.Count(text, "warning") != 4 {
		t.Errorf("got\n%s", text)
	}
}

func TestAnOldPodThatTheOperatorDoesNotFollowNeedsAPerson(t *testing.T) {
	for started, want := range map[time.Duration]bool{-time.Hour: true, -time.Minute: false} {
		s, out := sessionAtNoon()
		readers := gatewayReads
		readers.Pods = []consumers.Pod{{Name: "gateway-1", Owner: gateway, Ready: true, ReadAt: noon.Add(started)}}
		s.printDescription(s.descriptionOf(keyWithConsumers(true, ""), calmSurroundings(), readers))
		if strings.Contains(out.String(), "ManualRestart") != want ||
			strings.Contains(out.String(), "gateway-1") != want {
			t.Errorf("started %s from noon:\n%s", started, out)
		}
	}
}
