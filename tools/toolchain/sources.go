package toolchain

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// kubernetesModule is the folder under tools/pinned that pins the programs in condaPackages for a build with Go.
const kubernetesModule = "kubernetes"

var condaPackages = map[string]string{
	"etcd":                    "etcd",
	"kube-apiserver":          "kubernetes-server=1.34.3",
	"kube-controller-manager": "kubernetes-server=1.34.3",
	"kubectl":                 "kubernetes-client=1.34.3",
}

func condaSource(spec string) source {
	return source{
		key:      "conda-" + strings.ReplaceAll(spec, "=", "-"),
		activity: "fetching " + spec + " from conda-forge",
		fill: func(ctx context.Context, dir string) error {
			_, err := run(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
				"--override-channels", "--channel", "conda-forge", spec)
			return err
		},
	}
}

// goSource builds the tool called name from the module under tools/pinned that pins it.
func goSource(ctx context.Context, name string) (source, error) {
	root, err := Root()
	if err != nil {
		return source{}, err
	}
	files, err := filepath.Glob(filepath.Join(root, "tools", "pinned", "*", "go.mod"))
	if err != nil {
		return source{}, err
	}
	for _, file := range files {
		text, err := run(ctx, "go", "mod", "edit", "-json", file)
		if err != nil {
			return source{}, err
		}
		mod := module{dir: filepath.Dir(file), digest: sha256.Sum256(text)}
		if err := json.Unmarshal(text, &mod); err != nil {
			return source{}, fmt.Errorf("reading %s: %w", file, err)
		}
		if i := slices.IndexFunc(mod.Tool, func(tool pin) bool { return programName(tool.Path) == name }); i >= 0 {
			return mod.source(name, mod.Tool[i].Path), nil
		}
	}
	return source{}, fmt.Errorf("no module under tools/pinned has a tool line for %q; add one with go get -tool", name)
}

// module is what we need of a go.mod.
type module struct {
	Tool    []pin
	Require []pin

	dir    string
	digest [sha256.Size]byte
}

type pin struct{ Path, Version string }

func (m module) source(name, pkg string) source {
	return source{
		key:      fmt.Sprintf("%s-%s-%x", name, runtime.Version(), m.digest[:6]),
		activity: "building " + name + " with Go",
		fill: func(ctx context.Context, dir string) error {
			_, err := run(ctx, "go", "-C", m.dir, "build", "-ldflags", m.ldflags(), "-o", filepath.Join(dir, "bin", name), pkg)
			return err
		},
	}
}

// ldflags drops debug information and stamps Kubernetes' version, which would otherwise read v0.0.0.
func (m module) ldflags() string {
	flags := "-s -w"
	i := slices.IndexFunc(m.Require, func(p pin) bool { return p.Path == "k8s.io/kubernetes" })
	if i < 0 {
		return flags
	}
	version := m.Require[i].Version
	numbers := strings.Split(strings.TrimPrefix(version, "v"), ".")
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
			pkg, version, numbers[0], numbers[1])
	}
	return flags
}

func programName(pkg string) string {
	if pkg == "go.etcd.io/etcd/server/v3" {
		return "etcd"
	}
	return path.Base(pkg)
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
