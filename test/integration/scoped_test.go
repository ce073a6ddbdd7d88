package integration

import (
	"testing"

	"coder-key-operator/api/v1alpha1"
)

func TestAWatchedNamespaceWithoutARoleHoldsUpNoOther(t *testing.T) {
	s := forProcess(t)
	gone := s.Namespace + "-gone"
	// That leaves the operator a Role in the scene's namespace, and none in another.
	restore := s.withhold("apps", "deployments", "patch")
	// With no POD_NAMESPACE its own namespace is "default", where it has no Role either.
	s.wantOneLine(s.OperatorUser.Kubeconfig, "--watch-namespaces="+s.Namespace, "roles", "forbidden", "default")

	process := s.StartProcess("--watch-namespaces=" + gone)
	s.Connect()
	s.create()
	s.AwaitReason(name, v1alpha1.ReasonReady)
	says(t, s.Logs(), "Not serving this namespace", gone)

	restore()
	s.Eventually("the operator has ended", func() bool {
		select {
		case <-process.Exited():
			return true
		default:
			return false
		}
	})
	says(t, s.Logs(), "namespace "+gone+" can be read now")
}
