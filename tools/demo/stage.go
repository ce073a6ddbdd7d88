package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"coder-key-operator/api/v1alpha1"
	"coder-key-operator/internal/keyname"
	"coder-key-operator/test/fake/kubelet"
	"coder-key-operator/test/harness"
	"coder-key-operator/test/harness/cluster"
)

// The names in config/samples and test/harness/gateway.yaml.
const (
	keyName     = "ai-gateway-key"
	gatewayName = "coder-ai-gateway"
)

// A stage is the set-up that the demo and the sandbox share, and the means to narrate on it.
type stage struct {
	*harness.Env
	session   *session
	kubelet   *kubelet.Kubelet
	tokenFile string
	steps     int
}

func newStage(s *session, options harness.Options) *stage {
	fmt.Println("Real:      etcd, kube-apiserver, kube-controller-manager, kubectl and the operator.")
	fmt.Println("Simulated: Coder, its gateways and the kubelet.")
	if !options.RealClock {
		fmt.Println("The clock skips the waits.")
	}
	fmt.Println("Starting...")
	c, err := cluster.Start(s.Context(), cluster.Options{ControllerManager: true})
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(c.Stop)

	options.Cluster, options.Namespace, options.OperatorNamespace = c, "default", "coder-keys"
	env := harness.New(s, options)
	st := &stage{Env: env, session: s, kubelet: env.StartKubelet(), tokenFile: filepath.Join(c.Dir, "token")}
	env.Must(os.WriteFile(st.tokenFile, []byte(env.Coder.Token), 0o600))
	return st
}

func (s *stage) applySamples() {
	s.kubectl("create", "secret", "generic", harness.ConnectionSecretName, "-n", s.OperatorNamespace,
		"--from-literal=url="+s.Coder.URL, "--from-file=token="+s.tokenFile)
	s.kubectl("apply", "-n", s.OperatorNamespace, "-f", "config/samples/source/")
	s.kubectl("apply", "-f", "config/samples/")
	s.AwaitReason(keyName, v1alpha1.ReasonReady)
	s.kubectl("get", "coderaigatewaykeys")
}

func (s *stage) applyGateway() { s.kubectl("apply", "-f", "test/harness/gateway.yaml") }

func (s *stage) step(title string) {
	s.steps++
	fmt.Printf("\n%d. %s\n", s.steps, title)
}

func (s *stage) say(format string, args ...any) { fmt.Printf("   "+format+"\n", args...) }

// kubectl shows a command as a shell would take it, runs it, and shows its output.
func (s *stage) kubectl(args ...string) {
	command := "$ kubectl"
	for _, arg := range args {
		if strings.ContainsAny(arg, ` "{[`) {
			arg = "'" + arg + "'"
		}
		command += " " + arg
	}
	s.say("%s", command)
	for line := range strings.Lines(s.Kubectl(args...)) {
		s.say("  %s", strings.TrimSpace(line))
	}
}

// showStatus picks its columns, because the API server works out a key's age on the real clock.
func (s *stage) showStatus() {
	s.kubectl("get", "coderaigatewaykeys", "-o", "custom-columns=KEY:..currentKey.serial,REASON:..conditions[0].reason")
}

// confirm reads the keys back from the Secret and from Coder, and fails unless they are as wanted.
func (s *stage) confirm(want string) {
	got := fmt.Sprintf("live key in the Secret: %s; keys in Coder: %s", serials(s.KeyInSecret(keyName)),
		serials(s.Coder.KeyNames()...))
	if got != want {
		s.session.Fatalf("got %q, want %q", got, want)
	}
	s.say("ok: %s", got)
}

// serials shortens key names to their serials.
func serials(names ...string) string {
	var short []string
	for _, name := range names {
		if _, serial, ours := keyname.Parse(name); ours {
			name = fmt.Sprint("#", serial)
		}
		short = append(short, name)
	}
	return cmp.Or(strings.Join(short, " "), "none")
}
