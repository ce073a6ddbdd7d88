package integration

import (
	"testing"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/presence"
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
	equal(t, "what the lease says", s.presenceFor(gone).State, presence.NotServing)

	restore()
	s.Eventually("the operator serves it", func() bool { return s.presenceFor(gone).State == presence.Alive })
	equal(t, "the process has ended", isClosed(process.Exited()), false)
	s.trigger("a")
	s.AwaitReason(name, v1alpha1.ReasonWaitingForGracePeriod)
}
