package images

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func fakeBinaries(t *testing.T, modified time.Time) map[string]string {
	binaries, dir := map[string]string{}, t.TempDir()
	for _, name := range []string{"pause", "hello", "coredns", "metrics-server"} {
		binaries[name] = filepath.Join(dir, name)
		must(t, os.WriteFile(binaries[name], []byte("this is "+name), 0o600))
		must(t, os.Chtimes(binaries[name], modified, modified))
	}
	return binaries
}

func systemArchive(t *testing.T, refs ...string) []byte {
	var out bytes.Buffer
	must(t, WriteSystem(&out, "arm64", fakeBinaries(t, time.Now()), refs...))
	return out.Bytes()
}

func TestSystemArchiveIsReproducible(t *testing.T) {
	var again bytes.Buffer
	must(t, WriteSystem(&again, "arm64", fakeBinaries(t, time.Unix(1, 0)), Hello, DNS, Hello))
	if !bytes.Equal(systemArchive(t, DNS, Hello), again.Bytes()) {
		t.Error("the same binaries gave different archives")
	}
}

func TestSystemImagesRunTheirBinaryWithoutRoot(t *testing.T) {
	for ref, want := range map[string]struct{ command, file string }{
		Pause:         {"/pause", "pause"},
		Hello:         {"hello serve", "bin/hello"},
		DNS:           {"/coredns", "coredns"},
		MetricsServer: {"/metrics-server", "metrics-server"},
	} {
		archive := systemArchive(t, ref)
		if names, err := inspect(bytes.NewReader(archive), defaultLimits); err != nil || !slices.Equal(names, []string{ref}) {
			t.Fatalf("%s: got %v, %v", ref, names, err)
		}
		files := untar(t, archive)
		index := decodeAs[oci.Index](t, files[oci.ImageIndexFile])
		manifest := decodeAs[oci.Manifest](t, files[blobPath(index.Manifests[0].Digest)])
		image := decodeAs[oci.Image](t, files[blobPath(manifest.Config.Digest)])
		command := strings.Join(append(image.Config.Entrypoint, image.Config.Cmd...), " ")
		if command != want.command || image.Config.User != "65532:65532" || image.Architecture != "arm64" {
			t.Errorf("%s: got %+v", ref, image)
		}
		if got := untar(t, files[blobPath(manifest.Layers[0].Digest)])[want.file]; string(got) != "this is "+filepath.Base(want.file) {
			t.Errorf("%s: %s holds %q", ref, want.file, got)
		}
	}
}

func TestWriteSystemRefuses(t *testing.T) {
	wantError(t, WriteSystem(io.Discard, "amd64", nil, "nginx"), "nginx is not a system image")
	wantError(t, WriteSystem(io.Discard, "amd64", nil, DNS), "needs the bundled binary coredns")
}
