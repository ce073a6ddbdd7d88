package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/presence"
)

// keyHistory is the evidence that history prints, with where it falls short.
type keyHistory struct {
	// Since is nil if the history has no limit.
	Since *metav1.Time `json:"since,omitempty"`
	Keys  []keyLife    `json:"keys"`
	// Gaps is empty only if Keys is complete and up to date, for the objects that exist.
	Gaps []string `json:"gaps"`
}

type keyLife struct {
	Namespace string `json:"namespace"`
	Object    string `json:"object"`
	v1alpha1.CoderAIGatewayKeyHistoryEntry
}

func (s *session) historyCommand() *cobra.Command {
	var since *int64
	cmd := &cobra.Command{
		Use:   "history [NAME]",
		Short: "List when and why each key was issued, and how it ended",
		Long: `List when and why each key was issued, when it was replaced, and when and how it
ended. An object keeps its last 100 keys, and they go when it is deleted.
The exit code is 3 if the list is known to be incomplete or out of date.`,
		Example: s.examples("history ai-gateway-key -n coder", "history -A --since 90d -o json"),
	}
	cmd.Flags().Var(seconds{&since}, "since", "Only keys that were valid within this time, such as 90d")
	s.addFilterFlags(cmd)
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, name string) error {
		keys, around, err := s.selectAndSurvey(ctx, name)
		if err != nil {
			return err
		}
		h := keyHistory{Keys: []keyLife{}}
		if since != nil {
			h.Since = &metav1.Time{Time: s.now().Add(-time.Duration(*since) * time.Second)}
		}
		s.collectHistory(&h, keys, around.operators)
		return s.printHistory(h)
	}))
}

func (s *session) collectHistory(h *keyHistory, keys listing[keyObject], operators presence.Survey) {
	var gaps remarks
	for _, key := range keys.items {
		entries := key.Status.History
		for _, entry := range entries {
			if h.Since == nil || entry.EndedAt == nil || !entry.EndedAt.Before(h.Since) {
				h.Keys = append(h.Keys, keyLife{key.Namespace, key.Name, entry})
			}
		}
		if operator := operators.For(key.Namespace); operator.State != presence.Alive {
			gaps.add("The history may be out of date. "+operator.Why, s.nameOf(key))
		}
		if h.Since != nil && beginsAfter(key, h.Since) {
			gaps.add("The history does not reach back as far as --since.", s.nameOf(key))
		}
	}
	for _, u := range keys.unreadable {
		gaps.add(capitalized(u.Error())+".", s.qualified(u.ObjectKey))
	}
	h.Gaps = append([]string{}, gaps.lines(true)...)
}

// beginsAfter reports whether the object may have had a key at that time, or later, which its history lacks.
func beginsAfter(key *keyObject, since *metav1.Time) bool {
	if len(key.Status.History) == 0 {
		return key.Status.CurrentKey != nil
	}
	oldest := key.Status.History[0]
	isFirst := oldest.Cause == v1alpha1.CauseFirstKey || oldest.Cause == v1alpha1.CauseHandover
	// An earlier key was replaced as this one was issued.
	return !isFirst && since.Before(cmp.Or(oldest.IssuedAt, oldest.ReplacedAt, &key.CreationTimestamp))
}

func (s *session) printHistory(h keyHistory) error {
	switch {
	case s.format != "":
		if err := s.data(h); err != nil {
			return err
		}
	case len(h.Keys) == 0:
		s.notef("No such key is on record %s.", s.scope())
	default:
		s.wideTable(s.historyRows(h.Keys))
	}
	for _, gap := range h.Gaps {
		s.warnf("%s", gap)
	}
	if len(h.Gaps) > 0 {
		return errFindings
	}
	return nil
}

func (s *session) historyRows(keys []keyLife) [][]string {
	at := func(t *metav1.Time) string {
		if t == nil {
			return none
		}
		return condition.Time(t.Time)
	}
	rows := [][]string{{"NAMESPACE", "NAME", "KEY", "ISSUED", "CAUSE", "REPLACED", "ENDED", "END", "TRIGGER"}}
	for _, k := range keys {
		rows = append(rows, []string{
			k.Namespace, k.Object, k.Name, at(k.IssuedAt), cmp.Or(string(k.Cause), none), at(k.ReplacedAt),
			at(k.EndedAt), cmp.Or(string(k.End), none), cmp.Or(k.Trigger, none),
		})
	}
	if !s.allNamespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}
