package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/condition"
	"coder-key-operator/internal/record"
)

// findings are what audit found, and where it could not look.
type findings struct {
	UntrackedKeys  []untrackedKey  `json:"untrackedKeys"`
	CleanupRecords []cleanupRecord `json:"cleanupRecords"`
	// Gaps is empty only if the two lists are complete.
	Gaps []string `json:"gaps"`
}

type untrackedKey struct {
	URL string `json:"url"`
	v1alpha1.CoderUntrackedKey
}

type cleanupRecord struct {
	ConfigMap string `json:"configMap"`
	record.Record
}

func (s *session) auditCommand() *cobra.Command {
	var operatorNamespace string
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List keys in Coder that no object tracks, and waiting cleanup records",
		Long: `List the keys in Coder that no object tracks, as the control planes last published them, and the cleanup
records of all namespaces, which name keys that are still to be deleted.
The exit code is 3 if there is either, and 1 if there is none but something could not be checked.`,
		Example: s.examples("audit -A", "audit -n coder --operator-namespace coder-keys"),
		Args:    noArgs,
	}
	s.addAllNamespacesFlag(cmd)
	cmd.Flags().StringVar(&operatorNamespace, "operator-namespace", "", "Where the operator keeps cleanup records (default: look everywhere)")
	completeFlag(cmd, "operator-namespace", s.completeNames(&corev1.NamespaceList{}))
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, _ string) error { return s.audit(ctx, operatorNamespace) }))
}

func (s *session) audit(ctx context.Context, operatorNamespace string) error {
	if err := checkNamespace("--operator-namespace", operatorNamespace); err != nil {
		return err
	}
	var planes v1alpha1.CoderControlPlaneList
	if err := s.list(ctx, &planes); err != nil {
		return err
	}
	f := findings{[]untrackedKey{}, []cleanupRecord{}, []string{}}
	if len(planes.Items) == 0 {
		f.gap("there is no control plane %s, so no Coder was checked", s.scope())
	}
	f.addUntrackedKeys(planes.Items)

	var records corev1.ConfigMapList
	if err := s.client.List(ctx, &records, client.InNamespace(operatorNamespace), client.HasLabels{v1alpha1.CleanupRecordLabel}); err != nil {
		f.gap("cleanup records were not checked; name the operator's namespace with --operator-namespace, "+
			"and have the right to list ConfigMaps there: %v", err)
	}
	f.addRecords(records.Items)
	// A list in a misspelt namespace is empty, and no error.
	if operatorNamespace != "" && isAbsent(s.client.Get(ctx, client.ObjectKey{Name: operatorNamespace}, &corev1.Namespace{})) {
		f.gap("cleanup records were not checked, because there is no namespace %s", operatorNamespace)
	}

	if s.format == "" {
		s.printFindings(f, operatorNamespace)
	}
	if err := s.data(f); err != nil {
		return err
	}
	for _, gap := range f.Gaps {
		s.warnf("%s", gap)
	}
	return f.verdict()
}

func (f *findings) gap(format string, args ...any) {
	f.Gaps = append(f.Gaps, hideCredentials(fmt.Sprintf(format, args...)))
}

// addUntrackedKeys takes each Coder's keys once, however many control planes reach it.
func (f *findings) addUntrackedKeys(planes []v1alpha1.CoderControlPlane) {
	seen := map[[2]string]bool{}
	for i := range planes {
		plane, status := &planes[i], planes[i].Status
		if state := controlPlaneState(plane); !state.ready {
			f.gap("control plane %s/%s is not Ready, so its list of keys is old or missing (%s)", plane.Namespace, plane.Name, state)
		}
		if more := int(status.UntrackedKeyCount) - len(status.UntrackedKeys); more > 0 {
			f.gap("control plane %s/%s publishes only the oldest untracked keys, and counts %d more; see `coder ai-gateway keys list`",
				plane.Namespace, plane.Name, more)
		}
		for _, key := range status.UntrackedKeys {
			if id := [2]string{status.DeploymentID, key.ID}; !seen[id] {
				seen[id] = true
				f.UntrackedKeys = append(f.UntrackedKeys, untrackedKey{status.URL, key})
			}
		}
	}
}

func (f *findings) addRecords(configMaps []corev1.ConfigMap) {
	for i := range configMaps {
		name := client.ObjectKeyFromObject(&configMaps[i]).String()
		if parsed, err := record.Parse(&configMaps[i]); err != nil {
			f.gap("cleanup record %s cannot be read: %v", name, err)
		} else {
			f.CleanupRecords = append(f.CleanupRecords, cleanupRecord{name, parsed})
		}
	}
}

func (f *findings) verdict() error {
	switch {
	case len(f.UntrackedKeys)+len(f.CleanupRecords) > 0:
		return errFindings
	case len(f.Gaps) > 0:
		return failf(exitFailed, "the audit is incomplete")
	default:
		return nil
	}
}

func (s *session) printFindings(f findings, operatorNamespace string) {
	if f.verdict() == nil {
		s.printf("Every key in Coder is tracked, by the control planes' latest reports. No cleanup record is waiting in %s.",
			cmp.Or(operatorNamespace, "any namespace"))
	}
	if len(f.UntrackedKeys) > 0 {
		rows := [][]string{{"UNTRACKED KEY", "CREATED", "EVER USED", "CODER"}}
		for _, key := range f.UntrackedKeys {
			rows = append(rows, []string{key.Name, relative(key.CreatedAt.Time, s.now()), fmt.Sprint(key.EverUsed), key.URL})
		}
		s.table(rows)
		s.printf("The operator leaves these alone; another cluster may own them. Delete one with %s.", deleteInCoder("NAME"))
	}
	if len(f.CleanupRecords) > 0 {
		rows := [][]string{{"CLEANUP RECORD", "OBJECT", "CODER", "WAITS FOR", "KEYS"}}
		for _, r := range f.CleanupRecords {
			waitsFor := "a control plane"
			if r.KeepUntil.After(s.now()) {
				waitsFor = "a late create, until " + condition.Time(r.KeepUntil)
			}
			rows = append(rows, []string{r.ConfigMap, r.Object, cmp.Or(r.URL, r.DeploymentID), waitsFor, cmp.Or(strings.Join(r.KeyNames, ","), "none seen")})
		}
		if len(f.UntrackedKeys) > 0 {
			s.printf("")
		}
		s.table(rows)
		// Without --name, connect would point the working control plane at that Coder.
		s.printf("Any Ready control plane for that Coder deletes a record's keys. If there is none, add one with that Coder's URL and token: %s.",
			s.suggestConnect("old"))
	}
}
