package toolchain

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// A release is a program that go tool cannot build, because the linker has to give it its version.
type release struct {
	// conda is its package on conda-forge.
	conda string
	// module is the folder under tools/pinned that pins pkg, for a build with Go.
	module, pkg string
}

var kubernetes = map[string]release{
	"etcd":                    {"etcd", "kubernetes", "go.etcd.io/etcd/server/v3"},
	"kube-apiserver":          {"kubernetes-server=1.34.3", "kubernetes", commands + "kube-apiserver"},
	"kube-controller-manager": {"kubernetes-server=1.34.3", "kubernetes", commands + "kube-controller-manager"},
	"kubectl":                 {"kubernetes-client=1.34.3", "kubernetes", commands + "kubectl"},
}

var oldest = map[string]release{
	"kube-apiserver":          {"kubernetes-server=1.30.3", "kubernetes-oldest", commands + "kube-apiserver"},
	"kube-controller-manager": {"kubernetes-server=1.30.3", "kubernetes-oldest", commands + "kube-controller-manager"},
	"helm":                    {"kubernetes-helm=3.17.3", "helm-oldest", "helm.sh/helm/v3/cmd/helm"},
}

const commands = "k8s.io/kubernetes/cmd/"

func (r release) condaSource() source {
	return source{
		key:      "conda-" + strings.ReplaceAll(r.conda, "=", "-"),
		activity: "fetching " + r.conda + " from conda-forge",
		fill: func(ctx context.Context, dir string) error {
			_, err := run(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
				"--override-channels", "--channel", "conda-forge", r.conda)
			return err
		},
	}
}

func (r release) goSource(name string) (source, error) {
	module, err := pinned(r.module)
	if err != nil {
		return source{}, err
	}
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return source{}, err
	}
	digest := sha256.Sum256(pins)
	return source{
		key:      fmt.Sprintf("%s-%s-%x", name, runtime.Version(), digest[:6]),
		activity: "building " + name + " with Go",
		fill: func(ctx context.Context, dir string) error {
			flags, err := ldflags(ctx, module)
			if err != nil {
				return err
			}
			_, err = run(ctx, "go", "-C", module, "build", "-ldflags", flags, "-o", dir+"/bin/"+name, r.pkg)
			return err
		},
	}, nil
}

// ldflags drops debug information, and stamps the version of Kubernetes that a module is built from: v1.X.Y for
// client-go v0.X.Y. Without it a server reports v0.0.0, and Helm 3 renders for 1.20.
func ldflags(ctx context.Context, module string) (string, error) {
	const format = "{{with .Replace}}{{.Version}}{{else}}{{.Version}}{{end}}"
	client, err := run(ctx, "go", "-C", module, "list", "-m", "-f", format, "k8s.io/client-go")
	if err != nil {
		return "", err
	}
	version := strings.TrimPrefix(strings.TrimSpace(string(client)), "v0.")
	minor, _, _ := strings.Cut(version, ".")
	flags := "-s -w -X helm.sh/helm/v3/pkg/chartutil.k8sVersionMinor=" + minor
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=v1.%s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s",
			pkg, version, minor)
	}
	return flags, nil
}

// run returns a command's standard output. Cancelling ctx interrupts it, so that it can stop its own children.
func run(ctx context.Context, name string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stderr = &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
