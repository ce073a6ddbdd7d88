// Package toolchain finds the programs that the build, the tests and the demo run, and fetches or builds the missing
// ones into the user's cache folder.
package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Path returns the file of a program: etcd, kube-apiserver, kube-controller-manager, kubectl, or any tool that a
// module under tools/pinned pins. The first four come from KUBEBUILDER_ASSETS if they are there, or else from conda-forge
// if micromamba is on PATH. The rest is built with Go. Progress goes to standard error.
func Path(ctx context.Context, name string) (string, error) {
	var sources []source
	if spec, isKubernetes := condaPackages[name]; isKubernetes {
		if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" && exists(filepath.Join(assets, name)) {
			return filepath.Abs(filepath.Join(assets, name))
		}
		if _, err := exec.LookPath("micromamba"); err == nil {
			sources = append(sources, condaSource(spec))
		}
	}
	built, err := goSource(ctx, name)
	if err != nil {
		return "", err
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for %s: %w", name, err)
	}
	return cache(filepath.Join(userCache, "coder-keys")).resolve(ctx, name, append(sources, built))
}

// Root returns the top folder of the checkout that contains the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, "tools", "pinned", kubernetesModule, "go.mod")) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is outside a coder-keys checkout; run this from inside one")
		}
		dir = parent
	}
	return dir, nil
}

// resolve prefers what is installed already, so that a source that failed once does not delay every later run.
func (c cache) resolve(ctx context.Context, name string, sources []source) (string, error) {
	if i := slices.IndexFunc(sources, func(s source) bool { return exists(c.program(s, name)) }); i >= 0 {
		return c.program(sources[i], name), nil
	}
	var failures []error
	for _, s := range sources {
		err := c.install(ctx, s)
		if err == nil {
			return c.program(s, name), nil
		}
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		progress("%s failed", s.activity)
		failures = append(failures, fmt.Errorf("%s: %w", s.activity, err))
	}
	return "", errors.Join(failures...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
