package toolchain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// fakeSource installs a program called tool, counts its runs, and then returns err.
func fakeSource(key string, runs *atomic.Int32, err error) source {
	return source{key: key, activity: "making " + key, fill: func(_ context.Context, dir string) error {
		runs.Add(1)
		return errors.Join(os.MkdirAll(filepath.Join(dir, "bin"), 0o700), os.WriteFile(filepath.Join(dir, "bin", "tool"), nil, 0o600), err)
	}}
}

func TestConcurrentCallersInstallOnce(t *testing.T) {
	c := cache(t.TempDir())
	var runs atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if path, err := c.resolve(t.Context(), "tool", []source{fakeSource("a", &runs, nil)}); err != nil || !exists(path) {
				t.Errorf("got %q, %v", path, err)
			}
		})
	}
	callers.Wait()
	if runs.Load() != 1 {
		t.Errorf("installed %d times", runs.Load())
	}
}

func TestAFailedSourceLeavesNothingAndYieldsToTheNext(t *testing.T) {
	c := cache(t.TempDir())
	var runs atomic.Int32
	sources := []source{fakeSource("a", &runs, errors.New("cut off")), fakeSource("b", &runs, nil)}
	for range 2 {
		if path, err := c.resolve(t.Context(), "tool", sources); err != nil || path != c.program(sources[1], "tool") {
			t.Errorf("got %q, %v, want the second source", path, err)
		}
	}
	if runs.Load() != 2 {
		t.Errorf("got %d attempts, want one for each source", runs.Load())
	}
}

func TestKubebuilderAssetsComeFirst(t *testing.T) {
	want := filepath.Join(t.TempDir(), "etcd")
	t.Setenv("KUBEBUILDER_ASSETS", filepath.Dir(want))
	if err := os.WriteFile(want, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if path, err := Path(t.Context(), "etcd"); path != want {
		t.Errorf("got %q, %v, want %q", path, err, want)
	}
}

func TestEveryKubernetesProgramCanBeBuiltWithGo(t *testing.T) {
	for name := range condaPackages {
		if _, err := goSource(t.Context(), name); err != nil {
			t.Error(err)
		}
	}
}

func TestAnUnknownProgramIsNamed(t *testing.T) {
	if _, err := Path(t.Context(), "hlem"); err == nil || !strings.Contains(err.Error(), `"hlem"`) {
		t.Errorf("got %v", err)
	}
}
