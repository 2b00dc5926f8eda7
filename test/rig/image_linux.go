package rig

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Busybox builds an image of the host's static busybox, which sleeps by default. The file /mark contains mark, so that
// a test can distinguish images. The image also contains the named binaries from .tools.
func Busybox(t testing.TB, mark string, tools ...string) oci.Image {
	t.Helper()
	return imageOf(t, busyboxFiles(t, mark, tools), oci.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sleep", "86400"}})
}

// ToolImage builds an image that runs one of the binaries that make setup puts in .tools. The binary must need no shared library.
func ToolImage(t testing.TB, name string) oci.Image {
	t.Helper()
	files := newTar(t)
	include := func(path, as string) []byte {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files.add(tar.Header{Name: as, Mode: 0o755}, content)
		return content
	}
	binary, err := elf.NewFile(bytes.NewReader(include(Built(t, ".tools/"+name), name)))
	if err != nil {
		t.Fatal(err)
	}
	if section := binary.Section(".interp"); section != nil { // A position-independent binary still needs the loader.
		loader, err := section.Data()
		if err != nil {
			t.Fatal(err)
		}
		path := strings.TrimRight(string(loader), "\x00")
		include(path, path[1:])
	}
	return imageOf(t, files.finish(), oci.Config{Entrypoint: []string{"/" + name}})
}

func imageOf(t testing.TB, files []byte, config oci.Config) oci.Image {
	t.Helper()
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithCompressionLevel(gzip.NoCompression))
	if err != nil {
		t.Fatal(err)
	}
	image, err := mutate.ConfigFile(empty.Image, &oci.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH,
		RootFS: oci.RootFS{Type: "layers"},
		Config: config,
	})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func busyboxFiles(t testing.TB, mark string, tools []string) []byte {
	t.Helper()
	path, err := exec.LookPath("busybox")
	if err != nil {
		t.Fatalf("install busybox-static: %v", err)
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	files := newTar(t)
	files.add(tar.Header{Name: "bin/", Mode: 0o755}, nil)
	files.add(tar.Header{Name: "tmp/", Mode: 0o1777}, nil)
	files.add(tar.Header{Name: "mark", Mode: 0o644}, []byte(mark))
	files.add(tar.Header{Name: "bin/busybox", Mode: 0o755}, binary)
	for _, name := range tools {
		content, err := os.ReadFile(Built(t, ".tools/"+name))
		if err != nil {
			t.Fatal(err)
		}
		files.add(tar.Header{Name: "bin/" + name, Mode: 0o755}, content)
	}
	for applet := range strings.FieldsSeq(Tool{}.Run(t, path, "--list")) {
		if applet != "busybox" {
			files.add(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox", Mode: 0o777}, nil)
		}
	}
	return files.finish()
}

type tarFile struct {
	t       testing.TB
	archive *bytes.Buffer
	w       *tar.Writer
}

func newTar(t testing.TB) tarFile {
	archive := new(bytes.Buffer)
	return tarFile{t, archive, tar.NewWriter(archive)}
}

func (f tarFile) add(h tar.Header, content []byte) {
	h.Size = int64(len(content))
	if err := f.w.WriteHeader(&h); err != nil {
		f.t.Fatal(err)
	}
	if _, err := f.w.Write(content); err != nil {
		f.t.Fatal(err)
	}
}

func (f tarFile) finish() []byte {
	if err := f.w.Close(); err != nil {
		f.t.Fatal(err)
	}
	return f.archive.Bytes()
}

// Archive writes the image as docker save would, under a name such as "example.test/busybox:1", and returns the file.
func Archive(t testing.TB, ref string, image oci.Image) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image.tar")
	tag, err := name.NewTag(ref)
	if err == nil {
		err = tarball.WriteToFile(path, tag, image)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}
