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
		bin := filepath.Join(dir, "bin")
		return errors.Join(os.MkdirAll(bin, 0o700), os.WriteFile(filepath.Join(bin, "tool"), nil, 0o600), err)
	}}
}

func TestConcurrentCallersInstallOnce(t *testing.T) {
	c := cache(t.TempDir())
	var runs atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			path, err := c.resolve(t.Context(), "tool", []source{fakeSource("a", &runs, nil)})
			if err != nil || !exists(path) {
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

func TestEveryReleaseIsPinnedForGoToo(t *testing.T) {
	for _, releases := range []map[string]release{kubernetes, oldest} {
		for _, r := range releases {
			module, _ := pinned(r.module)
			if pins, err := os.ReadFile(filepath.Join(module, "go.mod")); !strings.Contains(string(pins), r.pkg+"\n") {
				t.Errorf("%s has no tool line for %s (%v)", module, r.pkg, err)
			}
		}
	}
}

func TestAnUnknownProgramIsNamed(t *testing.T) {
	if _, err := Path(t.Context(), "hlem"); err == nil || !strings.Contains(err.Error(), "hlem") {
		t.Errorf("got %v", err)
	}
}
