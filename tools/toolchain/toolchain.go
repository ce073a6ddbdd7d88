// Package toolchain finds the programs that the build, the tests and the demo run. Each is pinned by a module under
// tools/pinned. go tool builds and caches most. This package fetches or builds those that must know their own version.
package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Path returns the file of a program: etcd, kube-apiserver, kube-controller-manager, kubectl, or the tool of the
// module of that name. The first four come from KUBEBUILDER_ASSETS if they are there. Progress goes to standard error.
func Path(ctx context.Context, name string) (string, error) {
	r, isKubernetes := kubernetes[name]
	if !isKubernetes {
		return Tool(ctx, name, name)
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" && exists(filepath.Join(assets, name)) {
		return filepath.Abs(filepath.Join(assets, name))
	}
	return r.path(ctx, name)
}

// OldestPath is Path for the oldest release that we support, where we name one.
func OldestPath(ctx context.Context, name string) (string, error) {
	if r, named := oldest[name]; named {
		return r.path(ctx, name)
	}
	return Path(ctx, name)
}

// Tool returns the file of a tool of a module under tools/pinned.
func Tool(ctx context.Context, module, name string) (string, error) {
	dir, err := pinned(module)
	if err != nil {
		return "", err
	}
	file, err := run(ctx, "go", "tool", "-modfile", filepath.Join(dir, "go.mod"), "-n", name)
	return strings.TrimSpace(string(file)), err
}

// Root returns the top folder of the checkout that contains the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "tools", "pinned", "kubernetes", "go.mod")) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is outside a coder-keys checkout; run this from inside one")
		}
		dir = parent
	}
	return dir, nil
}

func pinned(module string) (dir string, err error) {
	root, err := Root()
	return filepath.Join(root, "tools", "pinned", module), err
}

// path takes a release from conda-forge if micromamba is on PATH, or else builds it, into the user's cache folder.
func (r release) path(ctx context.Context, name string) (string, error) {
	var sources []source
	if _, err := exec.LookPath("micromamba"); err == nil {
		sources = append(sources, r.condaSource())
	}
	built, err := r.goSource(name)
	if err != nil {
		return "", err
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for %s: %w", name, err)
	}
	return cache(filepath.Join(userCache, "coder-keys")).resolve(ctx, name, append(sources, built))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
