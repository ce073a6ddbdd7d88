package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// These tests pack stand-ins for the binaries. test/install runs the real one from the image.

const testVersion = "1.2.3"

var architectures = []string{"amd64", "arm64"}

func TestMakePushGivesARegistryAnImageForEachArchitecture(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/platform/coder-keys"
	if out, err := makePush(t, filepath.Dir(buildArchive(t)), repository); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	for _, arch := range architectures {
		platform := crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: arch})
		image, err := crane.Pull(repository+":"+testVersion, platform)
		check(t, err)
		check(t, validate.Image(image))
		config, err := image.ConfigFile()
		check(t, err)
		if config.Architecture != arch || config.Config.User != "65532:65532" ||
			!slices.Equal(config.Config.Entrypoint, []string{"/coder-keys"}) {
			t.Errorf("the image for %s has the configuration %+v", arch, config)
		}
		files := filesOf(t, image)
		if program := files["coder-keys"]; string(program.content) != arch || program.mode != 0o755 {
			t.Errorf("the image for %s has the program %q, with mode %o", arch, program.content, program.mode)
		}
		roots := files["etc/ssl/certs/ca-certificates.crt"]
		if names := subjects(t, roots.content); !slices.Contains(names, "ISRG Root X1") || roots.mode != 0o644 {
			t.Errorf("want Let's Encrypt's root, readable by all; got mode %o and %q", roots.mode, names)
		}
		if len(files) != 2 {
			t.Errorf("the image has %d files, want 2", len(files))
		}
	}
}

func TestMakePushSaysWhatIsMissing(t *testing.T) {
	for repository, want := range map[string]string{
		"":                               "Name your registry",
		"coder-keys":                     "Name your registry",
		"https://127.0.0.1:1/coder-keys": "no scheme",
		"127.0.0.1:1/coder-keys":         "run make dist first",
	} {
		if out, err := makePush(t, t.TempDir(), repository); err == nil || !strings.Contains(out, want) {
			t.Errorf("REPOSITORY=%s: got %v and %q, want a failure that says %q", repository, err, out, want)
		}
	}
}

func TestTheArchiveHoldsNothingOfTheBuilder(t *testing.T) {
	first, err := os.ReadFile(buildArchive(t))
	check(t, err)
	second, err := os.ReadFile(buildArchive(t))
	check(t, err)
	if !bytes.Equal(first, second) {
		t.Error("two builds of the same binaries differ")
	}
	// Times count in seconds, so two quick builds could agree by chance.
	for name, file := range unpack(t, bytes.NewReader(first)) {
		if file.modified != 0 {
			t.Errorf("%s carries the time of the build", name)
		}
	}
}

func TestAVersionMustSuitChartAndImage(t *testing.T) {
	for _, version := range []string{"", "latest", "1.2", "1.2.3+build", "1.2.3 -X main.x=y"} {
		err := release{version: version}.build(nil)
		if err == nil || !strings.Contains(err.Error(), "such as 1.2.3") {
			t.Errorf("version %q: got %v, want a refusal with an example", version, err)
		}
	}
}

func buildArchive(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	var images []v1.Image
	for _, arch := range architectures {
		binary := filepath.Join(dir, arch)
		check(t, os.WriteFile(binary, []byte(arch), 0o600))
		image, err := newImage(binary, arch, testVersion)
		check(t, err)
		images = append(images, image)
	}
	archive := filepath.Join(dir, "coder-keys-image-"+testVersion+".tar")
	check(t, writeArchive(archive, testVersion, images))
	return archive
}

func makePush(t *testing.T, dist, repository string) (string, error) {
	t.Helper()
	// An empty configuration keeps the user's registry logins out of the test.
	config := t.TempDir()
	check(t, os.WriteFile(filepath.Join(config, "config.json"), []byte("{}"), 0o600))
	cmd := exec.CommandContext(t.Context(), "make", "-C", "../..", "push",
		"DIST="+dist, "VERSION="+testVersion, "REPOSITORY="+repository)
	cmd.Env = append(os.Environ(), "DOCKER_CONFIG="+config)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

type file struct {
	content        []byte
	mode, modified int64
}

func filesOf(t *testing.T, image v1.Image) map[string]file {
	t.Helper()
	content := mutate.Extract(image)
	defer content.Close()
	return unpack(t, content)
}

func unpack(t *testing.T, packed io.Reader) map[string]file {
	t.Helper()
	files := map[string]file{}
	for archive := tar.NewReader(packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(archive)
			check(t, err)
			files[header.Name] = file{content, header.Mode, header.ModTime.Unix()}
		}
	}
}

func subjects(t *testing.T, roots []byte) (names []string) {
	t.Helper()
	for block, rest := pem.Decode(roots); block != nil; block, rest = pem.Decode(rest) {
		root, err := x509.ParseCertificate(block.Bytes)
		check(t, err)
		names = append(names, root.Subject.CommonName)
	}
	return names
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
