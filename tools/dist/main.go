// Command dist builds the files of a release, for make dist. The same source and Go release give the same bytes.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// versionPattern matches what is both a chart version and an image tag.
var versionPattern = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

type release struct {
	source, out, helm, version string
}

func main() {
	var r release
	flag.StringVar(&r.source, "source", "", "top folder of the checkout")
	flag.StringVar(&r.out, "out", "", "absolute path of the folder to fill")
	flag.StringVar(&r.helm, "helm", "helm", "Helm program")
	flag.StringVar(&r.version, "version", "", "version of the binaries, the image and the chart")
	flag.Parse()
	if err := r.build(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// build makes a binary and its SBOM for each OS/ARCH in platforms, an image of those for Linux, the chart and the
// checksums.
func (r release) build(platforms []string) error {
	if !versionPattern.MatchString(r.version) {
		return fmt.Errorf("VERSION is %q; give one such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	chart, err := r.packageChart()
	if err != nil {
		return err
	}
	files := []string{chart}
	var images []v1.Image
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		binary, err := r.compile(goos, goarch)
		if err != nil {
			return err
		}
		sbom := binary + ".cdx.json"
		if err := writeSBOM(sbom, binary, r.version); err != nil {
			return fmt.Errorf("writing %s: %w", sbom, err)
		}
		files = append(files, binary, sbom)
		if goos == "linux" {
			image, err := newImage(binary, goarch, r.version)
			if err != nil {
				return fmt.Errorf("assembling the image for %s: %w", platform, err)
			}
			images = append(images, image)
		}
	}
	archive := filepath.Join(r.out, "coder-keys-image-"+r.version+".tar")
	if err := writeArchive(archive, r.version, images); err != nil {
		return fmt.Errorf("writing %s: %w", archive, err)
	}
	return r.writeChecksums(append(files, archive))
}

func (r release) packageChart() (string, error) {
	return filepath.Join(r.out, "coder-keys-"+r.version+".tgz"), r.run([]string{"SOURCE_DATE_EPOCH=0"},
		r.helm, "package", "charts/coder-keys", "--destination", r.out,
		"--version", r.version, "--app-version", r.version)
}

func (r release) compile(goos, goarch string) (string, error) {
	binary := filepath.Join(r.out, "coder-keys-"+goos+"-"+goarch)
	fmt.Printf("Building %s (a few minutes on a cold cache)\n", filepath.Base(binary))
	// The processor levels are set so that the builder's own settings cannot narrow where the binary runs.
	env := []string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch, "GOAMD64=v1", "GOARM64=v8.0"}
	return binary, r.run(env, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -X coder-key-operator/internal/cli.Version="+r.version, "-o", binary, "./cmd/coder-keys")
}

func (r release) run(env []string, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = r.source, append(os.Environ(), env...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// writeChecksums uses the format of sha256sum.
func (r release) writeChecksums(files []string) error {
	var sums []byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(file))
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), sums, 0o644)
}
