package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"coder-key-operator/internal/presence"
)

// outcome is how one check ended.
type outcome string

const (
	outcomeOK outcome = "ok"
	// outcomeWarning is for what does no harm today, or may be on purpose.
	outcomeWarning outcome = "warning"
	outcomeProblem outcome = "problem"
	// outcomeUnchecked is for what the caller cannot see. It never counts as a pass.
	outcomeUnchecked outcome = "not checked"
)

// result is one line of check's report.
type result struct {
	Check   string  `json:"check"`
	Outcome outcome `json:"outcome"`
	Detail  string  `json:"detail"`
}

// topic is the name of a check.
type topic string

func (t topic) says(o outcome, format string, args ...any) result {
	return result{string(t), o, hideCredentials(fmt.Sprintf(format, args...))}
}

// only is says for a check that has no more to say.
func (t topic) only(o outcome, format string, args ...any) []result {
	return []result{t.says(o, format, args...)}
}

// site is what all checks start from.
type site struct {
	planes []*controlPlane
	// sources are those that planes are shared from, outside the scope. Those in hiddenSources could not be read.
	sources       []*controlPlane
	hiddenSources []string
	keys          []*keyObject
	unreadable    []unreadable
	// planesErr and keysErr say why those could not be listed.
	planesErr, keysErr error
	operators          presence.Survey
	// namespaces are those that need an operator.
	namespaces []string
}

// holders returns the control planes that have a connection of their own.
func (site site) holders() []*controlPlane {
	return slices.DeleteFunc(slices.Concat(site.planes, site.sources),
		func(plane *controlPlane) bool { return plane.Spec.SharedFrom != nil })
}

// deploymentAt returns the ID of the Coder that the operator reaches at a URL. A team's control plane does not have it.
func (site site) deploymentAt(url string) string {
	for _, plane := range site.holders() {
		if plane.Status.URL == url && plane.Status.DeploymentID != "" {
			return plane.Status.DeploymentID
		}
	}
	for _, key := range site.keys {
		if key.Status.URL == url {
			return key.Status.DeploymentID
		}
	}
	return ""
}

func (s *session) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the installation, and with --self-test prove it against Coder",
		Long: `Check the operator, its versions, CRDs, rights and admission policy, each connection and licence, the
consumers that a roll would interrupt or not move, and where Coder tokens lie. It covers all namespaces, or that of -n.
To see whether a token works, it asks the Coder whose URL lies beside that token, and no other.

--self-test also issues, rotates and revokes a throw-away key in the namespace, and asks Coder about each step.
The report holds no secret. The exit code is 3 after a problem, and 1 if there is none but something was not checked.`,
		Example: s.examples("check", "check --self-test -n coder"),
		Args:    noArgs,
	}
	s.addAllNamespacesFlag(cmd)
	var operatorNamespace, plane string
	s.addOperatorNamespaceFlag(cmd, &operatorNamespace)
	selfTest := cmd.Flags().Bool("self-test", false, "Also issue, rotate and revoke a throw-away key")
	cmd.Flags().StringVar(&plane, "control-plane", defaultControlPlane, "The control plane for the self-test")
	cmd.Flags().DurationVar(&s.timeout, "timeout", selfTestTimeout, "How long a step of the self-test may take")
	return s.clusterCommand(cmd, s.dialed(func(ctx context.Context, _ string) error {
		if err := checkNamespace("--operator-namespace", operatorNamespace); err != nil {
			return err
		}
		if *selfTest && s.allNamespaces {
			return failf(exitUsage, "--self-test needs one namespace: use -n in place of -A")
		}
		if !*selfTest && *s.kubectl.Namespace == "" {
			s.namespace, s.allNamespaces = "", true
		}
		site := s.readSite(ctx, operatorNamespace)
		results := s.runChecks(ctx, site)
		s.printResults(results)
		if *selfTest {
			results = append(results, s.selfTest(ctx, site, plane)...)
		}
		return s.conclude(ctx, results)
	}))
}

func (s *session) readSite(ctx context.Context, operatorNamespace string) site {
	planes, planesErr := s.listPlanes(ctx)
	keys, keysErr := s.listKeys(ctx, "")
	seen := site{
		planes: planes.items, keys: keys.items, unreadable: slices.Concat(planes.unreadable, keys.unreadable),
		planesErr: planesErr, keysErr: keysErr, operators: s.findOperatorsAt(ctx, operatorNamespace, planes.items),
		namespaces: namespacesOf(planes.items, keys.items),
	}
	seen.sources, seen.hiddenSources = s.readSources(ctx, planes.items)
	if !s.allNamespaces {
		seen.namespaces = []string{s.namespace}
	}
	return seen
}

// runChecks runs them side by side, and returns their results in order.
func (s *session) runChecks(ctx context.Context, seen site) []result {
	checks := []func(context.Context, site) []result{
		s.checkOperator, s.checkVersions, s.checkCRDs, s.checkRights, s.checkPolicy,
		s.checkConnections, s.checkKeys, s.checkConsumers, s.checkTokens,
	}
	results := make([][]result, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = check(ctx, seen) })
	}
	running.Wait()
	return slices.Concat(results...)
}

func (s *session) printResults(results []result) {
	if s.format != "" {
		return
	}
	tones := map[outcome]tone{outcomeWarning: caution, outcomeUnchecked: caution, outcomeProblem: urgent}
	for _, r := range results {
		s.paragraph(tones[r.Outcome], fmt.Sprintf("%-13s", r.Outcome), "%s: %s", r.Check, r.Detail)
	}
}

func (s *session) conclude(ctx context.Context, results []result) error {
	tally := map[outcome]int{}
	for _, r := range results {
		tally[r.Outcome]++
	}
	s.printf("")
	s.printf("Checked %s: %s, %s, %d not checked.", s.scope(),
		count(tally[outcomeProblem], "problem"), count(tally[outcomeWarning], "warning"), tally[outcomeUnchecked])
	err := s.data(map[string]any{"version": buildVersion(), "results": results})
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return failure{errReported, exitInterrupted}
	case tally[outcomeProblem] > 0:
		return errFindings
	case tally[outcomeUnchecked] > 0:
		return failure{errReported, exitFailed}
	default:
		return nil
	}
}
