package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"
	"io/fs"
	"os"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	binaryPath = "coder-keys"
	// rootsPath is the first place where Go looks for CA roots on Linux.
	rootsPath = "etc/ssl/certs/ca-certificates.crt"
	// user is a number, or the kubelet could not tell that it is not root.
	user = "65532:65532"
)

// newImage puts a binary and the CA roots on an empty base. The time zones are in the binary.
func newImage(binary, goarch, version string) (v1.Image, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	files, err := pack(fstest.MapFS{binaryPath: {Data: program}, rootsPath: {Data: caRoots()}})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: goarch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       user,
			Entrypoint: []string{"/" + binaryPath},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "coder-keys",
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// caRoots returns Mozilla's roots, as pinned in go.mod. It leaves out those that Mozilla trusts only up to a date,
// because a PEM file cannot carry that limit.
func caRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// writeArchive writes an OCI layout, as a tar file, whose one entry is the multi-platform index of the images.
func writeArchive(file, tag string, images []v1.Image) error {
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return err
		}
		platform := v1.Descriptor{Platform: config.Platform()}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: platform})
	}
	dir, err := os.MkdirTemp("", "coder-keys-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	named := v1.Descriptor{Annotations: map[string]string{"org.opencontainers.image.ref.name": tag}}
	top := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: named})
	if _, err := layout.Write(dir, top); err != nil {
		return err
	}
	archive, err := pack(os.DirFS(dir))
	if err != nil {
		return err
	}
	return os.WriteFile(file, archive, 0o644)
}

// pack is tar.Writer.AddFS without the builder's times, owners and umask.
func pack(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}
		if name == binaryPath {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = archive.Close()
	return packed.Bytes(), err
}
