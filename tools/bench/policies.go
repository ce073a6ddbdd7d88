package main

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/test/harness/cluster"
	"coder-key-operator/tools/toolchain"
)

// withMutatingPolicies turns on an API that is still off by default in the release that we run.
var withMutatingPolicies = cluster.Options{APIServerFlags: map[string]string{
	"feature-gates":  "MutatingAdmissionPolicy=true",
	"runtime-config": "admissionregistration.k8s.io/v1beta1=true",
}}

// A policy is one of the chart's admission policies.
type policy struct {
	template  string
	isInForce func(s *site, operator client.Client) bool
}

var validatingPolicy = policy{"admission-policy.yaml", func(s *site, operator client.Client) bool {
	unmarked := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: "unmarked"}}
	err := operator.Create(s.ctx, unmarked, client.DryRunAll)
	return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
}}

var finalizerPolicy = policy{"finalizer-policy.yaml", func(s *site, _ client.Client) bool {
	plain := &object{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: "plain"}}
	plain.Spec.ControlPlaneRef.Name, plain.Spec.SecretName = "any", "any"
	check(s.Client.Create(s.ctx, plain, client.DryRunAll))
	return slices.Contains(plain.Finalizers, v1alpha1.KeyFinalizer)
}}

// installPolicy installs a policy as the chart renders it, but for the site's identity in place of the chart's account.
func (s *site) installPolicy(p policy) {
	const account = "system:serviceaccount:" + operatorNamespace + ":" + v1alpha1.Manager
	rendered := must(s.Command(s.ctx, must(toolchain.Path(s.ctx, "helm")),
		"template", v1alpha1.Manager, filepath.Join(s.Root, "charts", v1alpha1.Manager),
		"--namespace", operatorNamespace, "--set", "image.repository=unused",
		"--api-versions", "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy",
		"--show-only", "templates/"+p.template,
	).Output())
	must(s.KubectlWithInput(s.ctx, strings.ReplaceAll(string(rendered), account, s.identity.Name), "apply", "-f", "-"))
	operator := must(client.New(s.identity.Config, client.Options{}))
	await(p.template+" is in force", 100*time.Millisecond, func() bool { return p.isInForce(s, operator) })
}
