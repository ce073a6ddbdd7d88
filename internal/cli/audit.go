package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
)

const restoredToFlag = "coder-restored-to"

func (s *session) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Find keys and tokens in Coder that nothing tracks, and say what to do",
		Long: `List the keys in Coder that no object tracks, by the object they were issued for, with their last use.
Also list minted tokens that no control plane holds, and the cleanup records that wait. Keys that another cluster's
operator issued, and that are in use, are no finding. A dead operator, an overdue rotation and an expired token are.

Restoring Coder's database revives the keys that were deleted since the backup: see --` + restoredToFlag + `.
The exit code is 3 after a finding, and 1 if there is none but something could not be checked.`,
		Example: s.examples("audit -A", "audit -A --"+restoredToFlag+" 2026-12-01T03:00:00Z"),
		Args:    noArgs,
	}
	s.addAllNamespacesFlag(cmd)
	var operatorNamespace string
	s.addOperatorNamespaceFlag(cmd, &operatorNamespace)
	restoredTo := cmd.Flags().String(restoredToFlag, "",
		"The time of the backup that Coder was restored from: every untracked key older than that is a finding")
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, _ string) error {
		if err := checkNamespace("--operator-namespace", operatorNamespace); err != nil {
			return err
		}
		facts := auditFacts{now: s.now()}
		if cmd.Flags().Changed(restoredToFlag) {
			var err error
			if facts.restoredTo, err = parseBackupTime(*restoredTo, facts.now); err != nil {
				return err
			}
		}
		if err := s.readAuditFacts(ctx, &facts, operatorNamespace); err != nil {
			return err
		}
		f := facts.report()
		f.Problems = s.auditProblems(facts)
		if s.format == "" {
			s.printAudit(f)
		}
		if err := s.data(f); err != nil {
			return err
		}
		for _, gap := range f.Gaps {
			s.warnf("%s", gap)
		}
		return f.verdict()
	}))
}

// parseBackupTime refuses a time to come, which would make a finding of every other cluster's key.
func parseBackupTime(text string, now time.Time) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	switch {
	case err != nil:
		return at, failf(exitUsage, "--%s must be a date, a time and a zone, such as %s",
			restoredToFlag, condition.Time(now))
	case at.After(now):
		return at, failf(exitUsage, "--%s is in the future: give the time of the backup", restoredToFlag)
	}
	return at, nil
}

// readAuditFacts fails only if it cannot list the control planes. All else that it cannot read is a gap.
func (s *session) readAuditFacts(ctx context.Context, facts *auditFacts, operatorNamespace string) error {
	planes, err := s.listPlanes(ctx)
	if err != nil {
		return err
	}
	if facts.planes = planes.items; len(facts.planes) == 0 {
		facts.gaps.add("there is no control plane %s, so no Coder was checked", s.scope())
	}
	keys, err := s.listKeys(ctx, "")
	if facts.keys = keys.items; err != nil {
		facts.gaps.add("the key objects were not checked: %v", err)
	}
	for _, u := range append(planes.unreadable, keys.unreadable...) {
		facts.gaps.add("%s was not checked: %v", u.ObjectKey, u)
	}
	facts.operators = s.findOperatorsAt(ctx, operatorNamespace, facts.planes)
	sources, missed := s.readSources(ctx, facts.planes)
	facts.planes = append(facts.planes, sources...)
	for _, namespace := range missed {
		facts.gaps.add("the keys in Coder were not checked: they are listed in namespace %s, where the connection is "+
			"shared from, so ask someone who may read its control planes to run audit", namespace)
	}
	s.readRestoredSecrets(ctx, facts)
	s.readRecords(ctx, facts, operatorNamespace)
	return nil
}

// readRestoredSecrets reads metadata alone, and only while some object lacks its Secret.
func (s *session) readRestoredSecrets(ctx context.Context, facts *auditFacts) {
	if len(facts.awaitingAdoption()) == 0 {
		return
	}
	var secrets metav1.PartialObjectMetadataList
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := s.list(ctx, &secrets, client.MatchingLabels{v1alpha1.ManagedByLabel: v1alpha1.Manager}); err != nil {
		facts.gaps.add("the keys of restored objects could not be told from other clusters': %v", err)
		facts.heirsUnknown = true
	}
	facts.secrets = secrets.Items
}

func (s *session) readRecords(ctx context.Context, facts *auditFacts, operatorNamespace string) {
	namespaces := []string{operatorNamespace}
	if known := operatorNamespaces(facts.planes); operatorNamespace == "" && len(known) > 0 {
		namespaces = known
	}
	for _, namespace := range namespaces {
		var records corev1.ConfigMapList
		if err := s.within(namespace).list(ctx, &records, client.HasLabels{v1alpha1.CleanupRecordLabel}); err != nil {
			facts.gaps.add("cleanup records were not checked, which takes the right to list ConfigMaps in the "+
				"operator's namespace: %v", err)
		}
		facts.records = append(facts.records, records.Items...)
	}
	// A list in a misspelt namespace is empty, and no error.
	name := client.ObjectKey{Name: operatorNamespace}
	if operatorNamespace != "" && isAbsent(s.client.Get(ctx, name, &corev1.Namespace{})) {
		facts.gaps.add("cleanup records were not checked, because there is no namespace %s", operatorNamespace)
	}
}

// auditProblems are the states in which keys outlive their time, although each of them is tracked.
func (s *session) auditProblems(facts auditFacts) []string {
	var problems remarks
	for _, namespace := range namespacesOf(facts.planes, facts.keys) {
		if operator := facts.operators.For(namespace); isAway(operator) {
			problems.add(operator.Why, "namespace "+namespace)
		}
	}
	for _, plane := range facts.planes {
		for _, f := range s.planeFindings(plane) {
			if f.Kind == "TokenExpired" {
				problems.add(f.Text, "namespace "+plane.Namespace)
			}
		}
	}
	for _, key := range facts.keys {
		here := s.within(key.Namespace)
		for _, f := range append(here.revocationFindings(key), here.overdueFindings(key)...) {
			problems.add(f.Text, s.nameOf(key))
		}
	}
	return append([]string{}, problems.lines(true)...)
}
