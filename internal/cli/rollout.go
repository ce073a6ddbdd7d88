package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/consumers"
)

// rolloutTimeout outlasts the 15 minutes after which the operator calls a rollout stuck.
const rolloutTimeout = 20 * time.Minute

func (s *session) addRolloutFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.waitForConsumers, "wait-for-consumers", false,
		"Wait until every gateway runs on the new key")
}

func (s *session) settleWaitFlags(cmd *cobra.Command) error {
	if s.waitForConsumers && !s.wait {
		return failf(exitUsage, "--wait-for-consumers cannot go with --wait=false")
	}
	if s.timeoutIsGiven = cmd.Flags().Changed("timeout"); s.waitForConsumers && !s.timeoutIsGiven {
		s.timeout = rolloutTimeout
	}
	return nil
}

// throughRollout extends a goal that ends with a new key, if --wait-for-consumers asks for that.
func (s *session) throughRollout(g keyGoal) keyGoal {
	if s.waitForConsumers {
		rollout := newKeyGoal("the consumers", s.rolloutHasEnded, s.reportRollout)
		rollout.progress = rolloutProgress
		last := &g
		for last.next != nil {
			last = last.next
		}
		last.next = &rollout
	}
	return g
}

// isRollSent reports whether the operator has patched all that it will patch for the current key.
func isRollSent(key *keyObject) bool {
	return key.Status.ConsumerRestart == nil || key.Status.ConsumerRestart.Finished
}

// isRolloutOver reports whether every consumer runs on the current key.
func isRolloutOver(key *keyObject) bool {
	return isRollSent(key) && consumers.AllDone(key.Status.Consumers)
}

// refusals say what the operator was not allowed to list or roll, so that status may lack consumers.
func refusals(key *keyObject) []string {
	if key.Status.ConsumerRestart == nil {
		return nil
	}
	return key.Status.ConsumerRestart.Refusals
}

func consumersIn(key *keyObject, states ...v1alpha1.ConsumerState) (found []v1alpha1.CoderConsumer) {
	for _, consumer := range key.Status.Consumers {
		if slices.Contains(states, consumer.State) {
			found = append(found, consumer)
		}
	}
	return found
}

// rollHasBegun is isRollSent, with an error for a roll that is stuck before that.
func (s *session) rollHasBegun(key *keyObject) (bool, error) {
	if isRollSent(key) {
		return true, nil
	}
	return s.rolloutHasEnded(key)
}

// rolloutHasEnded returns an error once all that is left of a rollout needs a person.
func (s *session) rolloutHasEnded(key *keyObject) (bool, error) {
	left := consumersIn(key, v1alpha1.ConsumerStuck)
	if isRollSent(key) && len(consumersIn(key, v1alpha1.ConsumerPending, v1alpha1.ConsumerRolling)) == 0 {
		left = consumersIn(key, v1alpha1.ConsumerStuck, v1alpha1.ConsumerManual)
	}
	causes := consumerLines(left)
	if isRolloutOver(key) {
		causes = refusals(key)
	}
	if len(causes) == 0 {
		return isRolloutOver(key), nil
	}
	return false, failf(exitAttention, "the new key is in the Secret, but the rollout needs a person; see %s: %s",
		s.suggest("status", key.Name), strings.Join(causes, " "))
}

func (s *session) reportRollout(_ context.Context, key *keyObject) {
	if len(key.Status.Consumers) > 0 {
		s.printf("The rollout is over for %s.", some(namesOf(key.Status.Consumers)))
	}
}

func rolloutProgress(key *keyObject) []string { return consumerLines(key.Status.Consumers) }

func consumerLines(all []v1alpha1.CoderConsumer) []string {
	lines := make([]string, len(all))
	for i, consumer := range all {
		lines[i] = consumerLine(consumer)
	}
	return lines
}

// consumerLine says how far a consumer has come, such as "Deployment/gw: Rolling, 1 of 3 pods on the new key."
func consumerLine(c v1alpha1.CoderConsumer) string {
	line := fmt.Sprintf("%s: %s, %d of %s on the new key", c, c.State, c.UpdatedPods, count(int(c.Pods), "pod"))
	if c.OldPodCount > 0 {
		line += fmt.Sprintf(", %d on an old one", c.OldPodCount)
	}
	return strings.TrimSpace(line + ". " + c.Message)
}

func namesOf[T fmt.Stringer](items []T) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.String()
	}
	return names
}
