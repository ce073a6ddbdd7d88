package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

func (s *session) printAudit(r auditReport) {
	for _, problem := range r.Problems {
		s.paragraph(urgent, "", "%s", problem)
	}
	for _, coder := range r.Coders {
		s.paragraph(plain, "", "Coder at %s, %s.", coder.URL, s.ageOf(coder))
		for _, group := range coder.groups {
			s.printGroup(group)
		}
		s.printf("")
	}
	s.printTokens(r.UntrackedTokens)
	s.printRecords(r.CleanupRecords)
	switch {
	case r.verdict() != nil:
	case len(r.UntrackedKeys) == 0:
		s.paragraph(good, "", "Every key in Coder is tracked, and no cleanup record is waiting.")
	default:
		s.paragraph(good, "", "No finding. If Coder's database has been restored, run audit with --%s.", restoredToFlag)
	}
}

func (s *session) ageOf(coder coderReport) string {
	switch {
	case coder.Fresh:
		return fmt.Sprintf("as control plane %s follows it (operator last seen %s)",
			coder.ControlPlane, relative(coder.AsOf, s.now()))
	case coder.AsOf.IsZero():
		return fmt.Sprintf("from an old list of control plane %s", coder.ControlPlane)
	default:
		return fmt.Sprintf("as control plane %s knew it at %s", coder.ControlPlane, s.when(coder.AsOf))
	}
}

func (s *session) printGroup(group []untrackedKey) {
	tone := plain
	var rows [][]string
	var advice []string
	for _, key := range group {
		rows = append(rows, []string{"  " + key.Name, s.lastUse(key.CoderUntrackedKey)})
		if key.Action.isFinding() {
			tone = caution
		}
		for _, text := range []string{revivalNote(key), s.adviceOn(key)} {
			if text != "" && !slices.Contains(advice, text) {
				advice = append(advice, text)
			}
		}
	}
	s.printf("")
	s.paragraph(tone, "", "%s:", titleOf(group[0]))
	s.table(rows)
	for _, text := range advice {
		s.paragraph(plain, "  ", "%s", text)
	}
}

func titleOf(key untrackedKey) string {
	switch {
	case key.Origin == originHand && key.Object != "":
		return "Made by hand, and handed to " + key.Object
	case key.Origin == originHand:
		return "Made by hand"
	case key.Origin == originFormerSelf:
		return "Issued for the former self of " + key.Object
	case key.Origin == originElsewhere && key.Object != "":
		return "Issued for the original of " + key.Object + ", which lives on in another cluster"
	case key.Origin == originElsewhere:
		return fmt.Sprintf("Issued for object %.8s, whose gateways run elsewhere", key.IssuedFor)
	default:
		return fmt.Sprintf("Issued for object %.8s, which is not in this cluster", key.IssuedFor)
	}
}

func (s *session) lastUse(key v1alpha1.CoderUntrackedKey) string {
	switch {
	case key.Use == v1alpha1.UseInUse:
		return "in use"
	case key.Use == v1alpha1.UseNever:
		if key.CreatedAt.IsZero() {
			return "never used"
		}
		return "never used, made " + relative(key.CreatedAt.Time, s.now())
	case key.LastUsedAt != nil:
		return "last used " + relative(key.LastUsedAt.Time, s.now())
	default:
		return "last use not known yet"
	}
}

func revivalNote(key untrackedKey) string {
	if !key.Revived || key.Action == actionRetiring {
		return ""
	}
	return "The restore of Coder's database may have revived a key that was deleted. If it was revoked as stolen, " +
		"the thief can use it again."
}

func (s *session) adviceOn(key untrackedKey) string {
	switch key.Action {
	case actionNone:
		return "No finding."
	case actionWait:
		return "Leave these alone until their use is known."
	case actionRetiring:
		return "The operator is going to delete these."
	case actionAdopt:
		namespace, name, _ := strings.Cut(key.Object, "/")
		return fmt.Sprintf("To have the operator delete these once nothing uses them, run %s.",
			s.within(namespace).suggest("adopt", name, "--"+retireOldFlag))
	case actionTrace:
		if isIdle(key.Use) {
			return "An idle key may still be needed. Once the whole group has been idle for an hour, audit says " +
				"how to delete it."
		}
		return "This is or may be in use, so find out by whom first; Coder's audit log says who made it. " +
			"A gateway in this cluster can be adopted."
	case actionDelete:
	}
	return "Unless a stopped gateway will need it again: " + deleteInCoder(key.Name)
}

func (s *session) printTokens(tokens []untrackedToken) {
	if len(tokens) == 0 {
		return
	}
	rows := [][]string{{"MINTED TOKEN", "USER", "EXPIRES"}}
	for _, token := range tokens {
		rows = append(rows, []string{token.Name, token.User, relative(token.ExpiresAt.Time, s.now())})
	}
	s.table(rows)
	if slices.ContainsFunc(tokens, func(token untrackedToken) bool { return token.Finding }) {
		s.paragraph(caution, "", "No control plane here holds these Owner's tokens. Unless another cluster "+
			"connects as that user, log in as the user and run `coder tokens remove NAME`, or wait until they expire.")
	} else {
		s.paragraph(plain, "", "No control plane here holds these, but the other cluster's may. No finding.")
	}
	s.printf("")
}

func (s *session) printRecords(records []cleanupRecord) {
	var commands []string
	for _, r := range records {
		// Only a record's own operator serves it. Without --name, connect would repoint the working control plane.
		namespace, _, _ := strings.Cut(r.ConfigMap, "/")
		if command := s.within(namespace).suggestConnect("old"); !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
		var atLeast string
		if r.KeepUntil.After(s.now()) {
			atLeast = ", and until " + condition.Time(r.KeepUntil) + " in case a key shows up late"
		} else if r.Deadline.After(s.now()) {
			atLeast = "; one in use is left alone until " + condition.Time(r.Deadline)
		}
		s.paragraph(caution, "", "Cleanup record %s", r.ConfigMap)
		s.paragraph(plain, "  ", "It is for %s at %s. It stays until that Coder lists none of its keys%s. Keys: %s.",
			r.Object, cmp.Or(r.URL, r.DeploymentID), atLeast, listOrNone(r.KeyNames))
	}
	if len(records) > 0 {
		s.paragraph(plain, "", "Any Ready control plane for that Coder deletes a record's keys. If there is none, "+
			"add one with that Coder's URL and token: %s.", strings.Join(commands, " or "))
	}
}
