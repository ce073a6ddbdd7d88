package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/crds"
	"coder-key-operator/internal/presence"
)

// The checks of the operator's own installation.

var oldestKubernetes = utilversion.MajorMinor(1, 30)

func (s *session) checkOperator(_ context.Context, site site) (results []result) {
	const t topic = "operator"
	namespaces := site.namespaces
	if len(namespaces) == 0 {
		// With no object yet, an operator's own namespace is one that it has to serve.
		namespaces = []string{presence.DefaultNamespace}
		if operators := site.operators.Operators; len(operators) > 0 {
			namespaces = []string{operators[0].Namespace}
		}
	}
	for _, namespace := range namespaces {
		answer, o := site.operators.For(namespace), outcomeUnchecked
		if answer.State == presence.Alive {
			o = outcomeOK
		} else if isAway(answer) {
			o = outcomeProblem
		}
		if r := t.says(o, "%s", answer.Why); !slices.Contains(results, r) {
			results = append(results, r)
		}
	}
	return results
}

func (s *session) checkVersions(ctx context.Context, site site) (results []result) {
	const t topic = "versions"
	own := buildVersion().Version
	for _, o := range site.operators.Operators {
		switch {
		case o.Description == nil:
			results = append(results, t.says(outcomeWarning,
				"The operator in namespace %s is older than this CLI, %s. Upgrade it.", o.Namespace, own))
		case o.Version != own:
			results = append(results, t.says(outcomeWarning,
				"The operator in namespace %s is %s, and this CLI is %s.", o.Namespace, o.Version, own))
		default:
			results = append(results, t.says(outcomeOK, "The operator and this CLI are both %s.", own))
		}
	}
	if len(results) == 0 {
		results = t.only(outcomeUnchecked, "This CLI is %s, and no operator was found to compare it with.", own)
	}
	var server version.Info
	body, err := s.raw.Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &server)
	}
	if err != nil {
		return append(results, t.says(outcomeUnchecked, "Kubernetes: %s", explain(err)))
	}
	return append(results, judgeKubernetes(t, server))
}

func judgeKubernetes(t topic, server version.Info) result {
	// A build from source has no number in its GitVersion.
	parsed, err := utilversion.ParseGeneric(server.Major + "." + server.Minor)
	switch {
	case err != nil:
		return t.says(outcomeUnchecked, "Kubernetes calls itself %q.", server.GitVersion)
	case parsed.LessThan(oldestKubernetes):
		return t.says(outcomeProblem, "Kubernetes is %s, and the operator needs %s or later.", parsed, oldestKubernetes)
	default:
		return t.says(outcomeOK, "Kubernetes is %s.", parsed)
	}
}

func (s *session) checkCRDs(ctx context.Context, _ site) []result {
	const t topic = "CRDs"
	switch err := crds.Check(ctx, s.config); {
	case errors.Is(err, crds.ErrUnread):
		return t.only(outcomeUnchecked, "%v", err)
	case err != nil:
		return t.only(outcomeProblem, "%v", err)
	default:
		return t.only(outcomeOK, "Both have every field of this release.")
	}
}

// eachOperator runs a check for every operator that was found.
func eachOperator(t topic, site site, check func(presence.Operator) []result) (results []result) {
	if len(site.operators.Operators) == 0 {
		return t.only(outcomeUnchecked, "No operator was found.")
	}
	for _, o := range site.operators.Operators {
		results = append(results, check(o)...)
	}
	return results
}

func (s *session) checkPolicy(ctx context.Context, site site) []result {
	const t topic = "policy"
	return eachOperator(t, site, func(o presence.Operator) []result {
		// The chart's policy has its namespace in its name, and that of the plain manifests has not.
		for _, name := range []string{v1alpha1.Manager + "." + o.Namespace, v1alpha1.Manager} {
			key, binding := client.ObjectKey{Name: name}, &admissionv1.ValidatingAdmissionPolicyBinding{}
			err := s.client.Get(ctx, key, &admissionv1.ValidatingAdmissionPolicy{})
			if isAbsent(err) {
				continue
			} else if err == nil {
				err = client.IgnoreNotFound(s.client.Get(ctx, key, binding))
			}
			switch {
			case err != nil:
				return t.only(outcomeUnchecked, "%v", err)
			case binding.Spec.PolicyName != name || !slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny):
				return t.only(outcomeProblem, "ValidatingAdmissionPolicy %s has no binding that denies, so it holds "+
					"the operator to nothing. Apply the chart again.", name)
			default:
				return t.only(outcomeOK, "ValidatingAdmissionPolicy %s is bound, and denies.", name)
			}
		}
		return t.only(outcomeWarning, "No admission policy holds the operator in namespace %s to its job, so its "+
			"account can change any workload and Secret that it serves. See admissionPolicy in the chart.", o.Namespace)
	})
}
