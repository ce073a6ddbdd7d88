//go:build e2e

// Package install follows docs/install.md on a real API server, with the files that make dist builds.
package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"coder-key-operator/test/harness/cluster"
	"coder-key-operator/tools/toolchain"
)

const (
	ownNamespace = "coder-keys"
	served       = "gateways"
	repository   = "registry.example.com/coder-keys"
)

// The checkout, and what make dist built from it for this machine's platform.
var root, dist string

func TestMain(m *testing.M) {
	var err error
	if root, err = toolchain.Root(); err == nil {
		dist, err = os.MkdirTemp("", "coder-keys-dist-")
	}
	if err == nil {
		defer os.RemoveAll(dist)
		err = makeDist(dist)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func makeDist(dir string) error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	out, err := exec.Command("make", "-C", root, "dist", "DIST="+dir, "PLATFORMS="+platform).CombinedOutput()
	if err != nil {
		return fmt.Errorf("make dist: %w\n%s", err, out)
	}
	return nil
}

// A site is an empty cluster and a person's shell: helm, kubectl, the CLI, dist/, and the checkout in coder-keys/.
type site struct {
	*cluster.Cluster
	t    *testing.T
	home string
	// person is who runs the commands.
	person cluster.User
}

func newSite(t *testing.T) site {
	t.Helper()
	return newSiteWith(t, cluster.Options{})
}

// onEachRelease runs a test with the usual Kubernetes and Helm, and with the oldest that docs/install.md names.
func onEachRelease(t *testing.T, test func(site)) {
	t.Run("usual", func(t *testing.T) { test(newSite(t)) })
	t.Run("oldest", func(t *testing.T) {
		s := newSiteWith(t, cluster.Options{Oldest: true})
		s.run("kubectl version | grep 'Server Version: v1.30.'; helm version --short | grep '^v3.17'")
		test(s)
	})
}

func newSiteWith(t *testing.T, options cluster.Options) site {
	t.Helper()
	options.WithoutCRDs, options.ControllerManager = true, true
	c, err := cluster.Start(t.Context(), options)
	check(t, err)
	t.Cleanup(c.Stop)
	find := toolchain.Path
	if options.Oldest {
		find = toolchain.OldestPath
	}
	helm, err := find(t.Context(), "helm")
	check(t, err)
	s := site{Cluster: c, t: t, home: t.TempDir(), person: c.User}
	check(t, os.Mkdir(filepath.Join(s.home, "bin"), 0o700))
	for name, target := range map[string]string{
		"bin/helm": helm, "bin/kubectl": c.KubectlPath, "bin/coder-keys": released(t, hostBinary),
		"dist": dist, "coder-keys": root,
	} {
		check(t, os.Symlink(target, filepath.Join(s.home, name)))
	}
	s.run("kubectl create namespace " + served)
	return s
}

// as returns the site as a new user with no permissions sees it.
func (s site) as(name string) site {
	s.t.Helper()
	var err error
	s.person, err = s.AddUser(name)
	check(s.t, err)
	return s
}

// try runs a shell script, and returns its standard output. The error holds its standard error.
func (s site) try(script string) (string, error) {
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	cmd.Dir = s.home
	cmd.Env = []string{"PATH=" + s.home + "/bin:" + os.Getenv("PATH"), "HOME=" + s.home,
		"KUBECONFIG=" + s.person.Kubeconfig, "REPOSITORY=" + repository, "INSTALLER=installer",
		"CHART=" + released(s.t, "coder-keys-*.tgz"),
		"FORMER_CHART=" + filepath.Join(root, "test/install/testdata/coder-keys-0.1.0.tgz")}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func (s site) run(script string) string {
	s.t.Helper()
	out, err := s.try(script)
	check(s.t, err)
	return out
}

func (s site) want(script, want string) {
	s.t.Helper()
	if got := s.run(script); got != want {
		s.t.Errorf("%s\nprints %q, want %q", script, got, want)
	}
}

func (s site) wantRefusal(script, says string) {
	s.t.Helper()
	if _, err := s.try(script); err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), script), says) {
		s.t.Errorf("want a refusal that says %q, got %v from %s", says, err, script)
	}
}

// await runs a script until it succeeds.
func (s site) await(script string) {
	s.t.Helper()
	eventually(s.t, func() error {
		_, err := s.try(script)
		return err
	})
}

// install runs the documented helm install, with more flags.
func (s site) install(flags string) {
	s.t.Helper()
	s.run(documented(s.t, "--create-namespace") + " " + flags)
}

func (s site) write(name, content string) {
	s.t.Helper()
	check(s.t, os.WriteFile(filepath.Join(s.home, name), []byte(content), 0o600))
}

// documented returns the first command in docs/install.md that contains the text, without its comment.
func documented(t *testing.T, text string) string {
	t.Helper()
	commands := strings.Split(strings.Join(codeBlocks(t, "docs/install.md", "sh"), ""), "\n")
	i := slices.IndexFunc(commands, func(command string) bool { return strings.Contains(command, text) })
	if i < 0 {
		t.Fatalf("no command in docs/install.md contains %q", text)
	}
	command, _, _ := strings.Cut(commands[i], "  #")
	return command
}

// codeBlocks returns a page's fenced blocks in one language, without the indentation of a list that they are in.
func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	fence := regexp.MustCompile("(?ms)^( *)```" + language + "(\n.*?\n) *```$")
	for _, match := range fence.FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
		blocks = append(blocks, strings.ReplaceAll(match[2], "\n"+match[1], "\n"))
	}
	return blocks
}

// released returns the one file in dist that matches a pattern.
func released(t *testing.T, pattern string) string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dist, pattern))
	if err != nil || len(files) != 1 {
		t.Fatalf("want one %s from make dist, got %q (%v)", pattern, files, err)
	}
	return files[0]
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	check(t, err)
	return string(content)
}

func eventually(t *testing.T, holds func() error) {
	t.Helper()
	var last error
	poll := func(context.Context) (bool, error) {
		last = holds()
		return last == nil, nil
	}
	if wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, 2*time.Minute, true, poll) != nil {
		t.Fatal(last)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
