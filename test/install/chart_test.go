//go:build e2e

package install

import (
	"fmt"
	"strings"
	"testing"
)

const (
	applySamples = "kubectl apply -n gateways -f coder-keys/config/samples"
	awaitCRDs    = "kubectl get coderaigatewaykeys,codercontrolplanes"
	// restrict has the API server refuse pods in the operator's namespace that miss the restricted level.
	restrict = `kubectl create namespace coder-keys
		kubectl label namespace coder-keys pod-security.kubernetes.io/enforce=restricted`
	twoPods = "test $(kubectl get pods -n coder-keys -l app.kubernetes.io/name=coder-keys -o name | wc -l) = 2"
)

func TestInstallUpgradeUninstallAndReinstall(t *testing.T) { onEachRelease(t, installUpgradeUninstall) }

func installUpgradeUninstall(s site) {
	t := s.t
	s.run(restrict)
	// An older release, whose key CRD lacks a field.
	s.run(`tar -xzf "$CHART" -C "$(mkdir old && echo old)"
		sed -i.bak 's/ revokeBelowSerial:$/ formerField:/' old/coder-keys/generated/coder.com_coderaigatewaykeys.yaml
		helm install coder-keys old/coder-keys -n coder-keys --set image.repository=$REPOSITORY`)
	s.await(twoPods)
	s.wantRefusal("kubectl run unrestricted -n coder-keys --image=$REPOSITORY", "violates PodSecurity")
	s.want("kubectl get pdb -n coder-keys -o jsonpath='{.items[*].spec}'",
		`{"maxUnavailable":1,"selector":{"matchLabels":{"app.kubernetes.io/name":"coder-keys"}},`+
			`"unhealthyPodEvictionPolicy":"AlwaysAllow"}`)
	s.await(applySamples)
	s.want("kubectl get coder -n gateways -o jsonpath='{.items[*].status.observedGeneration}'", "-1 -1")

	const useNewField = `kubectl patch gatewaykey ai-gateway-key -n gateways --type merge \
		-p '{"spec":{"rotation":{"revokeBelowSerial":1}}}' -o jsonpath={.spec.rotation.revokeBelowSerial}`
	s.want(useNewField, "")
	s.run(documented(t, "helm upgrade"))
	s.await(`test "$(` + useNewField + `)" = 1`)

	const objects = "kubectl get crd,coder -A -o jsonpath='{..metadata.uid} {..metadata.deletionTimestamp}'"
	before := s.run(objects)
	s.run(documented(t, "helm uninstall"))
	s.want("kubectl get deploy,sa,role,clusterrole,clusterrolebinding,validatingadmissionpolicy,"+
		"validatingadmissionpolicybinding -A -l app.kubernetes.io/name=coder-keys -o jsonpath={..metadata.name}", "")
	s.want(objects, before)

	s.install("")
	s.run("helm upgrade coder-keys $CHART -n coder-keys --reuse-values --set crds.install=false")
	s.run(documented(t, "helm uninstall"))
	const renamed = "helm install renamed $CHART -n elsewhere --create-namespace --set image.repository=$REPOSITORY"
	s.wantRefusal(renamed, "ownership")
	s.run(renamed + " --take-ownership")
	s.want(objects, before)
}

// foreignCRD stands in for one of coder-k8s's: our name, with a spec that has only the given field.
// It even claims to be the release's, so that Helm's own check of ownership lets it through.
const foreignCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[1]s.coder.com
  labels: {app.kubernetes.io/managed-by: Helm}
  annotations: {meta.helm.sh/release-name: coder-keys, meta.helm.sh/release-namespace: coder-keys}
spec:
  group: coder.com
  scope: Namespaced
  names: {plural: %[1]s, kind: %[2]s}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[3]s: {type: string}}}}}
`

func TestInstallRefusesToReplaceAnotherOperatorsCRDs(t *testing.T) {
	s := newSite(t)
	install, oneLineCheck := documented(t, "--create-namespace"), documented(t, "STOP")
	s.want(oneLineCheck, "")
	for _, crd := range [][]any{
		{"coderaigatewaykeys", "CoderAIGatewayKey", "secretName"}, {"codercontrolplanes", "CoderControlPlane", "image"},
	} {
		s.run("kubectl delete crd --all")
		s.write("crd.yaml", fmt.Sprintf(foreignCRD, crd...))
		s.run("kubectl apply -f crd.yaml")
		for _, flags := range []string{"", " --take-ownership", " --take-ownership --force-conflicts"} {
			s.wantRefusal(install+flags, "coder-k8s")
		}
		s.want("kubectl get crd -o jsonpath='{.items[*].metadata.generation}'", "1")
		s.want("kubectl get deployments -A -o name", "")
	}
	s.want(oneLineCheck, "STOP: these CRDs belong to coder-k8s")

	s.run("kubectl delete crd --all")
	s.install("")
	s.want(oneLineCheck, "")
}

func TestValues(t *testing.T) {
	s := newSite(t)
	const template = "helm template $CHART --set image.repository=$REPOSITORY "
	digest := "sha256:" + strings.Repeat("0", 64)
	s.want(template+"--set image.digest="+digest+" | grep -c $REPOSITORY@"+digest, "1")
	s.run("helm lint --strict $CHART --set image.repository=$REPOSITORY")
	for flags, says := range map[string]string{
		"--set image.repository=":                                         "set image.repository",
		"--set image.repository=$REPOSITORY:1.0":                          "takes no scheme, tag or digest",
		"--set image.repository=https://$REPOSITORY":                      "takes no scheme, tag or digest",
		"--set image.repository=$REPOSITORY/":                             "stray slash",
		"--set resources.limit.memory=1Gi":                                "'limit' not allowed",
		"--set watchNamespace=a":                                          "watchNamespace",
		"--set watchNamespaces=a":                                         "want array",
		"--set 'watchNamespaces={A b}'":                                   "/watchNamespaces/0",
		"--set-string rollWorkloads=false":                                "want boolean",
		"--set metrics.enabled=false,metrics.serviceMonitor.enabled=true": "need metrics.enabled",
		"--kube-version 1.29.0":                                           "1.30",
		"--set enabled=false":                                             "condition",
		"--set global.imageRegistri=a":                                    "no effect",
		"--set 'commonLabels.team=a b'":                                   "/commonLabels/team",
		`--set 'podLabels.app\.kubernetes\.io/name=a'`:                    "always coder-keys",
		`--set 'commonLabels.app\.kubernetes\.io/managed-by=a'`:           "cannot set",
		"--set 'anyNamespace=true,watchNamespaces={a}'":                   "cannot go with",
		"--set image.tag=1@" + digest + ",image.digest=" + digest:         "only one",
	} {
		s.wantRefusal(template+flags, says)
	}

	s.write("values.yaml", `
image: {tag: "1.2.3@`+digest+`"}
imagePullSecrets: [{name: registry}]
proxy: {httpsProxy: "http://proxy.example.com:3128", noProxy: [.example.org]}
extraEnv: [{name: GOMEMLIMIT, value: 100MiB}]
extraArgs: [--log-level=debug]
metrics: {enabled: false}
podLabels: {team: platform}
commonLabels: {cost: "42"}
serviceAccount: {annotations: {role: operator}}
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /etc/roots}]
podSecurityContext: {runAsUser: 1000, seccompProfile: null}
securityContext: {readOnlyRootFilesystem: false}
networkPolicy: {enabled: true, egress: [{ports: [{port: 443}]}]}
podAnnotations: {note: text}
tolerations: [{operator: Exists}]
priorityClassName: system-cluster-critical
`)
	s.install("-f values.yaml")
	for field, want := range map[string]string{
		"metadata.labels.cost":                                      "42",
		"metadata.labels.team":                                      "platform",
		"metadata.annotations.note":                                 "text",
		"spec.imagePullSecrets[0].name":                             "registry",
		"spec.tolerations[0].operator":                              "Exists",
		"spec.priorityClassName":                                    "system-cluster-critical",
		"spec.containers[0].image":                                  repository + ":1.2.3@" + digest,
		"spec.volumes[0].configMap.name":                            "roots",
		"spec.containers[0].volumeMounts[0].mountPath":              "/etc/roots",
		"spec.securityContext":                                      `{"runAsNonRoot":true,"runAsUser":1000}`,
		"spec.containers[0].securityContext.readOnlyRootFilesystem": "false",

		"spec.containers[0].args[2:]":     "--labels=cost=42 --log-level=debug",
		"spec.containers[0].env[*].name":  "POD_NAMESPACE HTTPS_PROXY NO_PROXY GOMEMLIMIT",
		"spec.containers[0].env[2].value": "$(KUBERNETES_SERVICE_HOST),.svc,.cluster.local,.example.org",
	} {
		s.want("kubectl get deployment coder-keys -n coder-keys -o jsonpath='{.spec.template."+field+"}'", want)
	}
	s.want("kubectl get serviceaccount coder-keys -n coder-keys -o jsonpath={.metadata.annotations.role}", "operator")
	s.want("kubectl get networkpolicy coder-keys -n coder-keys -o jsonpath='{.spec.policyTypes[*]}{.spec.ingress}'",
		"Ingress Egress")
}

func TestRolesForPeople(t *testing.T) {
	s := newSite(t)
	s.install("")
	s.await(awaitCRDs)
	// A role's row says whether it may read, change and write the status of both kinds, and read Secrets.
	for role, want := range map[string]string{
		"coder-keys-viewer": "yes yes no no no no no",
		"coder-keys-admin":  "yes yes yes yes no no no",
		"view":              "yes yes no no no no no",
		"edit":              "yes yes no no no no yes",
		"admin":             "yes yes yes yes no no yes",
	} {
		s.run(fmt.Sprintf("kubectl create rolebinding %[1]s -n gateways --clusterrole %[1]s --user %[1]s", role))
		s.as(role).awaitRights(want)
	}
	s.as("anyone").want(`
		for right in "get leases/coder-keys" "get leases/other" "list leases" "update leases/coder-keys"
		do kubectl auth can-i -n coder-keys $right || true; done | xargs`, "yes no no no")
}

func (s site) awaitRights(want string) {
	s.t.Helper()
	s.await(`got=$(for right in list "create" "update --subresource=status"; do
			for kind in coderaigatewaykeys codercontrolplanes; do
				kubectl auth can-i -n gateways $right $kind || true
			done
		done; kubectl auth can-i -n gateways get secrets || true)
		echo $got >&2; test "$(echo $got)" = "` + want + `"`)
}
