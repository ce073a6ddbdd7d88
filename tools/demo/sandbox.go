package main

import (
	"fmt"
	"os"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"

	"coder-key-operator/internal/operator"
	"coder-key-operator/test/fake/kubelet"
	"coder-key-operator/test/harness"
)

const sandboxGuide = `
The sandbox is running, on the real clock. In another terminal:

  export KUBECONFIG=%q
  export PATH=%q:"$PATH"
  export CODER_URL=%s
  export CODER_SESSION_TOKEN="$(cat %q)"

That gives you kubectl and coder-keys, and an Owner's token for the simulated Coder. Try:

  kubectl get coder
  coder-keys rotate ai-gateway-key
  kubectl get pods
  coder-keys status ai-gateway-key
  kubectl create namespace mine && coder-keys connect --allow-keys -n mine

Pods run only in the namespace default. Ctrl-C stops everything and removes its files.
`

func runSandbox(s *session) {
	everyNamespace := func(o *operator.Options) { o.WatchNamespaces = nil }
	st := newStage(s, harness.Options{RealClock: true, Operator: everyNamespace})
	st.applySamples()
	st.applyGateway()

	fmt.Println("Building the CLI...")
	bin := filepath.Dir(harness.Binary(s, st.Cluster))
	st.Must(os.Symlink("coder-keys", filepath.Join(bin, "kubectl-coder_keys")))
	st.Must(os.Symlink(st.Cluster.KubectlPath, filepath.Join(bin, "kubectl")))
	st.Eventually("the gateways are ready", func() bool {
		return kubelet.RolledOut(harness.Get[appsv1.Deployment](st.Env, gatewayName))
	})

	fmt.Printf(sandboxGuide, st.Cluster.Kubeconfig, bin, st.Coder.URL, st.tokenFile)
	<-s.Context().Done()
	fmt.Println("\nStopping...")
}
