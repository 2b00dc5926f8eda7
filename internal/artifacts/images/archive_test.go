package images

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// files is an archive under construction. Content that starts with "-> " is a symbolic link.
type files map[string][]byte

var layer = bytes.Repeat([]byte("layer "), 200)

func config(os string) []byte {
	return marshal(oci.Image{Platform: oci.Platform{OS: os}, RootFS: oci.RootFS{DiffIDs: []digest.Digest{digest.FromBytes(layer)}}})
}

func dockerFiles(tags ...string) files {
	name := digest.FromBytes(config("linux")).Encoded() + ".json"
	return files{
		name:               config("linux"),
		"a/layer.tar":      layer,
		dockerManifestFile: marshal([]map[string]any{{"Config": name, "RepoTags": tags, "Layers": []string{"a/layer.tar"}}}),
	}
}

// ociFiles is an archive of what root returns, with one annotation on that.
func ociFiles(key, name string, root func(files) oci.Descriptor) files {
	f := files{oci.ImageLayoutFile: []byte(`{"imageLayoutVersion": "1.0.0"}`)}
	d := root(f)
	d.Annotations = map[string]string{key: name}
	return f.with(oci.ImageIndexFile, marshal(oci.Index{Manifests: []oci.Descriptor{d}}))
}

func (f files) blob(mediaType string, data []byte) oci.Descriptor {
	f[blobPath(digest.FromBytes(data))] = data
	return oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
}

func (f files) image(os string) oci.Descriptor {
	return f.blob(oci.MediaTypeImageManifest, marshal(oci.Manifest{
		Config: f.blob(oci.MediaTypeImageConfig, config(os)),
		Layers: []oci.Descriptor{f.blob(oci.MediaTypeImageLayerGzip, zipped(layer))},
	}))
}

func (f files) linux() oci.Descriptor { return f.image("linux") }

// provenance is an attestation in the form of an OCI artifact.
func (f files) provenance() oci.Descriptor {
	return f.blob(oci.MediaTypeImageManifest, marshal(oci.Manifest{
		Config: f.blob(oci.MediaTypeEmptyJSON, oci.DescriptorEmptyJSON.Data),
		Layers: []oci.Descriptor{f.blob("application/vnd.in-toto+json", []byte(`{"predicate": {}}`))},
	}))
}

func (f files) index(of ...oci.Descriptor) oci.Descriptor {
	return f.blob(oci.MediaTypeImageIndex, marshal(oci.Index{Manifests: of}))
}

// with replaces a file, or removes it if data is nil.
func (f files) with(name string, data []byte) files {
	f[name] = data
	if data == nil {
		delete(f, name)
	}
	return f
}

func (f files) tar() []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if target, ok := bytes.CutPrefix(f[name], []byte("-> ")); ok {
			_ = w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: string(target)})
			continue
		}
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name]))})
		_, _ = w.Write(f[name])
	}
	w.Close()
	return out.Bytes()
}

func untar(t *testing.T, archive []byte) files {
	f, r := files{}, tar.NewReader(bytes.NewReader(archive))
	for {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return f
		}
		must(t, err)
		f[h.Name], err = io.ReadAll(r)
		must(t, err)
	}
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func marshal(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}

func decodeAs[T any](t *testing.T, data []byte) (v T) {
	must(t, json.Unmarshal(data, &v))
	return v
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}
