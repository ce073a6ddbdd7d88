package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"coder-key-operator/api/v1alpha1"
)

const none = "-"

func (s *session) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "List key objects, or show one in full",
		Long: `List key objects, or show one: its keys on a timeline, its consumers, its deadlines and the next step.
The exit code is 3 if an object is Stalled or not Ready.`,
		Example: s.examples("status -A", "status ai-gateway-key -n coder"),
		Args:    optionalName, ValidArgsFunction: s.completeKey,
	}
	s.addAllNamespacesFlag(cmd)
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, name string) error {
		switch {
		case name == "":
			return s.showKeys(ctx)
		case s.allNamespaces:
			return failf(exitUsage, "a NAME needs its namespace: use -n in place of -A")
		default:
			return s.describe(ctx, name)
		}
	}))
}

// showKeys makes two requests, side by side, whatever the number of objects.
func (s *session) showKeys(ctx context.Context) error {
	var keys v1alpha1.CoderAIGatewayKeyList
	var planes v1alpha1.CoderControlPlaneList
	var both errgroup.Group
	both.Go(func() error { return s.list(ctx, &keys) })
	planesErr := s.list(ctx, &planes)
	if err := both.Wait(); err != nil {
		return err
	}

	var err error
	switch keys := keys.Items; {
	case s.format != "":
		list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: make([]runtime.RawExtension, len(keys))}
		for i := range keys {
			list.Items[i].Object = s.printable(&keys[i])
		}
		err = s.data(list)
	case len(keys) == 0:
		s.notef("There is no %s %s.", v1alpha1.KindKey, s.scope())
	default:
		s.table(s.keyRows(keys))
	}
	if planesErr != nil {
		s.warnf("the control planes were not checked: %v", planesErr)
	}
	return cmp.Or(err, s.reportTrouble(keys.Items, planes.Items))
}

func (s *session) keyRows(keys []v1alpha1.CoderAIGatewayKey) [][]string {
	rows := [][]string{{"NAMESPACE", "NAME", "SECRET", "READY", "REASON", "KEY AGE", "NEXT ROTATION", "RETIRING"}}
	now := s.now()
	for i := range keys {
		key := &keys[i]
		state, age, next := keyState(key), none, none
		if current := key.Status.CurrentKey; current != nil {
			age = duration.HumanDuration(max(now.Sub(current.IssuedAt.Time), 0))
		}
		if at := nextRotation(key); at != nil {
			next = relative(at.Time, now)
		}
		rows = append(rows, []string{
			key.Namespace, key.Name, key.Spec.SecretName, string(readiness(state)), cmp.Or(string(state.Reason), none),
			age, next, strconv.Itoa(len(key.Status.RetiringKeys)),
		})
	}
	if !s.allNamespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}

// nextRotation is nil where a deletion or a revocation has overtaken the time in status.
func nextRotation(key *v1alpha1.CoderAIGatewayKey) *metav1.Time {
	if key.DeletionTimestamp != nil || revokesCurrentKey(key) {
		return nil
	}
	return key.Status.NextRotationTime
}

func readiness(state state) metav1.ConditionStatus {
	switch {
	case !state.Exists():
		return metav1.ConditionUnknown
	case state.ready:
		return metav1.ConditionTrue
	default:
		return metav1.ConditionFalse
	}
}

// reportTrouble returns the error that makes status exit with exitAttention, or nil.
func (s *session) reportTrouble(keys []v1alpha1.CoderAIGatewayKey, planes []v1alpha1.CoderControlPlane) error {
	troubled := 0
	for i := range planes {
		plane := &planes[i]
		if state := controlPlaneState(plane); state.needsAttention() {
			s.warnf("control plane %s/%s: %s", plane.Namespace, plane.Name, state)
			troubled++
		}
	}
	var advice string
	for i := range keys {
		if key := &keys[i]; keyState(key).needsAttention() {
			if troubled++; advice == "" {
				inNamespace := *s
				inNamespace.namespace = key.Namespace
				advice = fmt.Sprintf("; start with %s", inNamespace.suggest("status", key.Name))
			}
		}
	}
	if troubled == 0 {
		return nil
	}
	s.warnf("%s Stalled or not Ready%s", count(troubled, "object"), advice)
	return errFindings
}
