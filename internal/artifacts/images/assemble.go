package images

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Entry is one file, link or directory in a Layer. Its parent directories need no entries.
type Entry struct {
	Path string      // absolute, in the image
	Mode fs.FileMode // with fs.ModeDir, a world-writable directory
	From string      // the file to copy; else
	Link string      // the target of a symbolic link; else
	Data []byte      // the content
}

// Layer is a set of entries, which root owns.
type Layer []Entry

// Image is an image for Linux that is yet to be written.
type Image struct {
	Name     string // with its registry and tag
	Arch     string
	Config   oci.ImageConfig
	Layers   []Layer
	Compress bool // smaller, and slower to write and to import
}

// Write writes an archive that is both an OCI layout, for containerd, and a Docker archive, for crane.
// The same files give the same bytes.
func (m Image) Write(w io.Writer) error {
	archive := tar.NewWriter(w)
	platform := oci.Platform{OS: "linux", Architecture: m.Arch}
	config := oci.Image{Platform: platform, Config: m.Config, RootFS: oci.RootFS{Type: "layers"}}
	manifest := oci.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest}
	var layers []string
	for _, l := range m.Layers {
		blob, unpacked, err := l.writeBlob(archive, m.Compress)
		if err != nil {
			return fmt.Errorf("write image %s: %w", m.Name, err)
		}
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, unpacked)
		manifest.Layers = append(manifest.Layers, blob)
		layers = append(layers, blobPath(blob.Digest))
	}
	var err error
	manifest.Config, err = writeBlob(archive, oci.MediaTypeImageConfig, encode(config))
	if err != nil {
		return err
	}
	top, err := writeBlob(archive, oci.MediaTypeImageManifest, encode(manifest))
	if err != nil {
		return err
	}
	top.Platform = &platform
	top.Annotations = map[string]string{nameAnnotation: m.Name, oci.AnnotationRefName: m.Name[strings.LastIndex(m.Name, ":")+1:]}
	return cmp.Or(
		writeJSON(archive, oci.ImageIndexFile, oci.Index{
			Versioned: manifest.Versioned, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{top},
		}),
		writeJSON(archive, oci.ImageLayoutFile, oci.ImageLayout{Version: oci.ImageLayoutVersion}),
		writeJSON(archive, dockerManifestFile, []map[string]any{
			{"Config": blobPath(manifest.Config.Digest), "RepoTags": []string{m.Name}, "Layers": layers},
		}),
		archive.Close(),
	)
}

func (l Layer) writeBlob(archive *tar.Writer, compress bool) (blob oci.Descriptor, unpacked digest.Digest, err error) {
	if !compress {
		blob, err = writeBlob(archive, oci.MediaTypeImageLayer, l.write)
		return blob, blob.Digest, err
	}
	blob, err = writeBlob(archive, oci.MediaTypeImageLayerGzip, func(w io.Writer) error {
		zipped, plain := gzip.NewWriter(w), newDigester()
		err := l.write(io.MultiWriter(zipped, plain))
		unpacked = plain.digest()
		return cmp.Or(err, zipped.Close())
	})
	return blob, unpacked, err
}

func (l Layer) write(w io.Writer) error {
	out, written := tar.NewWriter(w), map[string]bool{".": true}
	var mkdirAll func(name string) error
	mkdirAll = func(name string) error {
		if written[name] {
			return nil
		}
		written[name] = true
		return cmp.Or(mkdirAll(path.Dir(name)), out.WriteHeader(header(tar.TypeDir, name+"/", 0o755, 0)))
	}
	for _, e := range slices.SortedStableFunc(slices.Values(l), func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) }) {
		name := strings.TrimPrefix(e.Path, "/")
		if written[name] {
			continue
		}
		written[name] = true
		if err := cmp.Or(mkdirAll(path.Dir(name)), e.write(out, name)); err != nil {
			return fmt.Errorf("%s: %w", e.Path, err)
		}
	}
	return out.Close()
}

func (e Entry) write(out *tar.Writer, name string) error {
	h := header(tar.TypeReg, name, int64(e.Mode.Perm()), int64(len(e.Data)))
	h.Format = tar.FormatPAX // Names may be long.
	switch {
	case e.Mode.IsDir():
		h.Typeflag, h.Name, h.Mode = tar.TypeDir, name+"/", 0o1777
	case e.Link != "":
		h.Typeflag, h.Linkname, h.Mode = tar.TypeSymlink, e.Link, 0o777
	case e.From != "":
		return copyInto(out, h, e.From)
	}
	if err := out.WriteHeader(h); err != nil {
		return err
	}
	_, err := out.Write(e.Data)
	return err
}

func copyInto(out *tar.Writer, h *tar.Header, from string) error {
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	h.Size = info.Size()
	if err := out.WriteHeader(h); err != nil {
		return err
	}
	_, err = io.Copy(out, f)
	return err
}
