//go:build e2e

package install

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const hostBinary = "coder-keys-" + runtime.GOOS + "-" + runtime.GOARCH

func TestDistIsReproducibleAndItsChecksumsHold(t *testing.T) {
	again := t.TempDir()
	check(t, makeDist(again))
	var want string
	for _, pattern := range []string{"*.tgz", hostBinary, hostBinary + ".cdx.json", "coder-keys-image-*.tar"} {
		file := released(t, pattern)
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, file))), filepath.Base(file))
	}
	for _, dir := range []string{dist, again} {
		if got := read(t, filepath.Join(dir, "SHA256SUMS")); got != want {
			t.Errorf("got:\n%swant:\n%s", got, want)
		}
	}
}

func TestTheSBOMNamesEveryModuleInTheBinary(t *testing.T) {
	info, err := buildinfo.ReadFile(released(t, hostBinary))
	check(t, err)
	type component struct{ Name, Version string }
	var sbom struct {
		BOMFormat  string
		Components []component
	}
	check(t, json.Unmarshal([]byte(read(t, released(t, hostBinary+".cdx.json"))), &sbom))
	want := []component{{"stdlib", info.GoVersion}}
	for _, module := range info.Deps {
		want = append(want, component{module.Path, module.Version})
	}
	if sbom.BOMFormat != "CycloneDX" || len(want) == 1 || !slices.Equal(sbom.Components, want) {
		t.Errorf("got %v, want CycloneDX with %v", sbom, want)
	}
}

func TestTheReleasedBinaryStandsAlone(t *testing.T) {
	binary := released(t, hostBinary)
	version := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(released(t, "*.tgz")), "coder-keys-"), ".tgz")
	if got := runAnywhere(t, binary, "version"); !strings.Contains(got, version) {
		t.Errorf("version prints %q, want the chart's %s", got, version)
	}

	info, err := buildinfo.ReadFile(binary)
	check(t, err)
	if !strings.Contains(info.String(), "CGO_ENABLED=0") {
		t.Error("the binary is built with cgo, so it is not static")
	}
	content := read(t, binary)
	if !strings.Contains(content, "time/tzdata.") {
		t.Error("the binary has no time zones, and neither has the image")
	}
	for _, path := range []string{root + "/internal", "coder-key-operator/test/"} {
		if strings.Contains(content, path) {
			t.Errorf("the binary holds the path %s", path)
		}
	}
}

func TestGoInstallGivesABinaryThatWorksOutsideTheCheckout(t *testing.T) {
	bin := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "go", "install", "./cmd/coder-keys")
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "GOBIN="+bin), t.Output()
	check(t, cmd.Run())
	got := runAnywhere(t, filepath.Join(bin, "coder-keys"), "create", "key", "-n", served, "--dry-run")
	if !strings.Contains(got, "kind: CoderAIGatewayKey") {
		t.Errorf("create --dry-run prints %q", got)
	}
}

// runAnywhere runs a program in an empty folder, with nothing in its environment but a home there.
func runAnywhere(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	cmd.Env = []string{"HOME=" + cmd.Dir}
	out, err := cmd.Output()
	check(t, err)
	return string(out)
}
