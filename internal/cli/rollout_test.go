package cli

import (
	"strings"
	"testing"

	"coder-key-operator/api/v1alpha1"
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
		sent         bool
		states       string
		over, person bool
	}{
		{sent: false},
		{sent: false, states: "Done"},
		{sent: false, states: "Stuck", person: true},
		{sent: true, over: true},
		{sent: true, states: "Done Done", over: true},
		{sent: true, states: "Done Rolling"},
		{sent: true, states: "Manual Rolling"},
		{sent: true, states: "Manual Done", person: true},
		{sent: true, states: "Stuck Rolling", person: true},
	} {
		s, _ := sessionAtNoon()
		over, err := s.rolloutHasEnded(keyWithConsumers(c.sent, c.states))
		if over != c.over || (err != nil) != c.person || c.person && exitCodeOf(err) != exitAttention {
			t.Errorf("%+v: got %t, %v", c, over, err)
		}
	}
}

func TestOnlyWhatIsRollingIsSaidToRestart(t *testing.T) {
	s, out := sessionAtNoon()
	s.reportConsumers(keyWithConsumers(true, "Pending Rolling Stuck Manual Done"))
	text := out.String()
	if strings.Count(text, "is restarting") != 1 || !strings.Contains(text, "Deployment/Rolling is restarting") ||
		strings.Count(text, "warning") != 3 {
		t.Errorf("got\n%s", text)
	}
}
