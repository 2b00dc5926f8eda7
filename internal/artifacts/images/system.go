// Package images assembles the system images from bundled binaries, and checks users' image archives.
package images

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	pins "github.com/wetdock/wetdock/runtime"
)

// The system images. No registry has them.
const (
	Pause         = "wetdock.local/pause:1"
	Hello         = "wetdock.local/hello:1"
	DNS           = "wetdock.local/coredns:" + pins.CoreDNS
	MetricsServer = "wetdock.local/metrics-server:" + pins.MetricsServer
)

// nameAnnotation is where containerd looks first for an image's name.
const nameAnnotation = "io.containerd.image.name"

// system describes an image that holds one bundled binary.
type system struct {
	file   string // the binary's path in the image; its base is the binary's name
	config oci.ImageConfig
}

var systems = map[string]system{
	Pause:         {"pause", oci.ImageConfig{Entrypoint: []string{"/pause"}}},
	Hello:         {"bin/hello", oci.ImageConfig{Cmd: []string{"hello", "serve"}, ExposedPorts: map[string]struct{}{"8080/tcp": {}}}},
	DNS:           {"coredns", oci.ImageConfig{Entrypoint: []string{"/coredns"}}},
	MetricsServer: {"metrics-server", oci.ImageConfig{Entrypoint: []string{"/metrics-server"}}},
}

// isSystem reports whether a full name is that of a system image, in this version or another.
func isSystem(name string) bool {
	repository := func(ref string) string { return ref[:strings.IndexAny(ref, ":@")] }
	for ref := range systems {
		if repository(ref) == repository(name) {
			return true
		}
	}
	return false
}

// WriteSystem writes the named system images for linux/arch as one OCI archive, from the paths of the bundled binaries.
// The same binaries give the same bytes. Layers are not compressed, so that they import quickly.
func WriteSystem(w io.Writer, arch string, binaries map[string]string, refs ...string) error {
	refs = slices.Compact(slices.Sorted(slices.Values(refs)))
	for _, ref := range refs {
		s, ok := systems[ref]
		if !ok {
			return fmt.Errorf("%s is not a system image", ref)
		}
		if name := path.Base(s.file); binaries[name] == "" {
			return fmt.Errorf("image %s needs the bundled binary %s", ref, name)
		}
	}
	archive := tar.NewWriter(w)
	index := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex}
	for _, ref := range refs {
		s := systems[ref]
		manifest, err := s.write(archive, arch, binaries[path.Base(s.file)])
		if err != nil {
			return fmt.Errorf("write image %s: %w", ref, err)
		}
		_, tag, _ := strings.Cut(ref, ":")
		manifest.Annotations = map[string]string{nameAnnotation: ref, oci.AnnotationRefName: tag}
		index.Manifests = append(index.Manifests, manifest)
	}
	if err := writeJSON(archive, oci.ImageIndexFile, index); err != nil {
		return err
	}
	if err := writeJSON(archive, oci.ImageLayoutFile, oci.ImageLayout{Version: oci.ImageLayoutVersion}); err != nil {
		return err
	}
	return archive.Close()
}

// write adds the image's blobs to the archive, and returns its manifest's descriptor.
func (s system) write(archive *tar.Writer, arch, binary string) (oci.Descriptor, error) {
	f, err := os.Open(binary)
	if err != nil {
		return oci.Descriptor{}, err
	}
	defer f.Close()
	layer, err := writeBlob(archive, oci.MediaTypeImageLayer, func(w io.Writer) error { return s.writeLayer(w, f) })
	if err != nil {
		return oci.Descriptor{}, err
	}
	platform := oci.Platform{OS: "linux", Architecture: arch}
	s.config.User = "65532:65532"
	s.config.Env = []string{"PATH=/bin"}
	s.config.WorkingDir = "/"
	config, err := writeBlob(archive, oci.MediaTypeImageConfig, encode(oci.Image{
		Platform: platform,
		Config:   s.config,
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{layer.Digest}},
	}))
	if err != nil {
		return oci.Descriptor{}, err
	}
	manifest, err := writeBlob(archive, oci.MediaTypeImageManifest, encode(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: oci.MediaTypeImageManifest,
		Config:    config,
		Layers:    []oci.Descriptor{layer},
	}))
	manifest.Platform = &platform
	return manifest, err
}

func (s system) writeLayer(w io.Writer, binary *os.File) error {
	info, err := binary.Stat()
	if err != nil {
		return err
	}
	layer := tar.NewWriter(w)
	for _, h := range []*tar.Header{
		header(tar.TypeDir, "bin/", 0o755, 0),
		header(tar.TypeDir, "tmp/", 0o1777, 0),
		header(tar.TypeReg, s.file, 0o755, info.Size()),
	} {
		if err := layer.WriteHeader(h); err != nil {
			return err
		}
	}
	if _, err := io.Copy(layer, io.NewSectionReader(binary, 0, info.Size())); err != nil {
		return err
	}
	return layer.Close()
}

// writeBlob calls content twice, first to learn the blob's name and size, so that no blob is held in memory.
func writeBlob(archive *tar.Writer, mediaType string, content func(io.Writer) error) (oci.Descriptor, error) {
	m := newDigester()
	if err := content(m); err != nil {
		return oci.Descriptor{}, err
	}
	d := oci.Descriptor{MediaType: mediaType, Digest: m.digest(), Size: m.size}
	if err := archive.WriteHeader(header(tar.TypeReg, blobPath(d.Digest), 0o644, d.Size)); err != nil {
		return oci.Descriptor{}, err
	}
	return d, content(archive)
}

func writeJSON(archive *tar.Writer, name string, v any) error {
	var data bytes.Buffer
	if err := encode(v)(&data); err != nil {
		return err
	}
	if err := archive.WriteHeader(header(tar.TypeReg, name, 0o644, int64(data.Len()))); err != nil {
		return err
	}
	_, err := data.WriteTo(archive)
	return err
}

func encode(v any) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(v) }
}

func header(kind byte, name string, mode, size int64) *tar.Header {
	return &tar.Header{Typeflag: kind, Name: name, Mode: mode, Size: size, ModTime: time.Unix(0, 0), Format: tar.FormatUSTAR}
}

func blobPath(d digest.Digest) string {
	return oci.ImageBlobsDir + "/" + strings.Replace(string(d), ":", "/", 1)
}
