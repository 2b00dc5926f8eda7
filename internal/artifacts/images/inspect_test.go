package images

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const web = "docker.io/library/web:1"

func TestInspectAccepts(t *testing.T) {
	var crane bytes.Buffer
	image, err := random.Image(1024, 3)
	must(t, err)
	must(t, tarball.Write(name.MustParseReference("web:1"), image, &crane))
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	dotted := files{}
	for name, data := range dockerFiles("web:1") {
		dotted["./"+name] = data
	}
	attested := ociFiles(nameAnnotation, web, files.linux)
	index := decodeAs[oci.Index](t, attested[oci.ImageIndexFile])
	index.Manifests = append(index.Manifests, attested.provenance())

	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"docker":             {dockerFiles("web:1").tar(), web},
		"gzip":               {zipped(dockerFiles("web:1").tar()), web},
		"written by crane":   {crane.Bytes(), web},
		"packed with a dot":  {dotted.tar(), web},
		"zstd layer":         {dockerFiles("web:1").with("a/layer.tar", encoder.EncodeAll(layer, nil)).tar(), web},
		"linked layer":       {dockerFiles("web:1").with("b/layer.tar", layer).with("a/layer.tar", []byte("-> ../b/layer.tar")).tar(), web},
		"several names":      {dockerFiles("me/web", "web:1", web, "host:5000/web:2").tar(), web + " docker.io/me/web:latest host:5000/web:2"},
		"an installation's":  {dockerFiles("wetdock.local/wetdock:1").tar(), "wetdock.local/wetdock:1"},
		"oci":                {ociFiles(nameAnnotation, web, files.linux).tar(), web},
		"oci as Podman does": {ociFiles(oci.AnnotationRefName, "localhost/web:1", files.linux).tar(), "localhost/web:1"},
		"one platform of many": {ociFiles(nameAnnotation, web, func(f files) oci.Descriptor {
			return f.index(files{}.image("other"), f.linux(), f.image("unknown"))
		}).tar(), web},
		"provenance in the image's index": {ociFiles(nameAnnotation, web, func(f files) oci.Descriptor {
			return f.index(f.linux(), f.provenance())
		}).tar(), web},
		"provenance beside the image": {attested.with(oci.ImageIndexFile, marshal(index)).tar(), web},
	} {
		if names, err := Inspect(bytes.NewReader(c.archive)); err != nil || strings.Join(names, " ") != c.want {
			t.Errorf("%s: got %v, %v; want %s", name, names, err, c.want)
		}
	}
}

func TestInspectRefuses(t *testing.T) {
	whole := dockerFiles("web:1").tar()
	configFile := digest.FromBytes(config("linux")).Encoded() + ".json"
	layerBlob := blobPath(digest.FromBytes(zipped(layer)))
	badChecksum := zipped(whole)
	badChecksum[len(badChecksum)-6]++

	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"empty":           {nil, "is empty"},
		"text":            {[]byte("FROM scratch\n"), "is not a tar archive"},
		"zipped text":     {zipped(layer), "is not a tar archive"},
		"another tar":     {files{"etc/passwd": layer}.tar(), "not a Docker or OCI archive"},
		"cut":             {whole[:2000], "is truncated"},
		"cut gzip":        {zipped(whole)[:len(zipped(whole))-4], "is truncated"},
		"gzip checksum":   {badChecksum, "is damaged"},
		"no tag":          {dockerFiles().tar(), "no image with a name"},
		"invalid tag":     {dockerFiles("Web:1").tar(), "not a valid name"},
		"a system image":  {dockerFiles("web:1", Pause).tar(), "holds " + Pause + ", which would replace"},
		"a later one":     {dockerFiles("wetdock.local/coredns:99").tar(), "give it another name"},
		"changed layer":   {dockerFiles("web:1").with("a/layer.tar", layer[1:]).tar(), "does not match its digest"},
		"changed config":  {dockerFiles("web:1").with(configFile, config("")).tar(), "does not match its digest"},
		"missing layer":   {dockerFiles("web:1").with("a/layer.tar", nil).tar(), `"a/layer.tar" is missing`},
		"loop of links":   {dockerFiles("web:1").with("a/layer.tar", []byte("-> layer.tar")).tar(), "is missing"},
		"broken manifest": {dockerFiles().with(dockerManifestFile, []byte("[{")).tar(), "is damaged"},
		"oci: only a tag": {ociFiles(oci.AnnotationRefName, "latest", files.linux).tar(), "no image with a name"},
		"oci: short name": {ociFiles(oci.AnnotationRefName, "web:1", files.linux).tar(), "full name \"" + web},
		"oci: changed":    {ociFiles(nameAnnotation, web, files.linux).with(layerBlob, layer).tar(), "does not match its digest"},
		"oci: missing":    {ociFiles(nameAnnotation, web, files.linux).with(layerBlob, nil).tar(), "is incomplete"},
		"oci: for Windows": {
			ociFiles(nameAnnotation, web, func(f files) oci.Descriptor { return f.image("windows") }).tar(), "no image for Linux",
		},
		"oci: an artifact": {ociFiles(nameAnnotation, web, files.provenance).tar(), "no image for Linux"},
		"oci: only an attestation": {ociFiles(nameAnnotation, web, func(f files) oci.Descriptor {
			return f.index(files{}.linux(), f.image("unknown"))
		}).tar(), "is incomplete"},
		"oci: indexes that multiply": {ociFiles(nameAnnotation, web, func(f files) oci.Descriptor {
			d := f.linux()
			for range maxIndexDepth {
				d = f.index(slices.Repeat([]oci.Descriptor{d}, 100)...)
			}
			return d
		}).tar(), "more than 1000 manifests"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Inspect(bytes.NewReader(c.archive))
			wantError(t, err, c.want)
		})
	}
}

func TestLimits(t *testing.T) {
	small := limits{size: 64 << 10, entries: 10, document: 1 << 10, documents: 2 << 10}
	many := func(n int, data []byte) files {
		f := dockerFiles("web:1")
		for i := range n {
			f[fmt.Sprint(i)] = data
		}
		return f
	}
	_, err := inspect(bytes.NewReader(many(1, layer).tar()), small)
	must(t, err)
	for name, archive := range map[string][]byte{
		"one large file":     many(1, make([]byte, 65<<10)).tar(),
		"large in all":       zipped(many(3, make([]byte, 30<<10)).tar()),
		"a layer that grows": many(1, zipped(make([]byte, 65<<10))).tar(),
		"files":              many(10, layer).tar(),
		"documents":          many(3, bytes.Repeat([]byte("{"), 1000)).tar(),
		"a long name":        dockerFiles("web:1").with(strings.Repeat("n", 2000), layer).tar(),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := inspect(bytes.NewReader(archive), small)
			wantError(t, err, "is over a limit")
		})
	}
}

// Only padding and the closing blocks of an archive may be lost or changed without notice.
func TestDamageAnywhereIsNoticed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, f := range []files{dockerFiles("web:1"), ociFiles(nameAnnotation, web, files.linux)} {
		archive := f.tar()
		used := len(bytes.TrimRight(archive, "\x00"))
		for range 200 {
			if cut := r.IntN(used); !fails(archive[:cut]) {
				t.Errorf("the first %d of %d bytes passed", cut, used)
			}
		}
		for name, data := range f {
			if len(name) < 64 && name != "a/layer.tar" {
				continue // No digest covers the files at the top.
			}
			for range 50 {
				changed := bytes.Clone(archive)
				changed[bytes.Index(archive, data)+r.IntN(len(data))] ^= 1 << r.IntN(8)
				if !fails(changed) {
					t.Errorf("a changed bit in %s passed", name)
				}
			}
		}
	}
}

func fails(archive []byte) bool {
	_, err := inspect(bytes.NewReader(archive), defaultLimits)
	return err != nil
}

func FuzzInspect(f *testing.F) {
	f.Add(dockerFiles("web:1").tar())
	f.Add(zipped(ociFiles(nameAnnotation, web, files.linux).tar()))
	f.Fuzz(func(t *testing.T, archive []byte) {
		names, err := inspect(bytes.NewReader(archive), limits{size: 1 << 20, entries: 100, document: 1 << 16, documents: 1 << 18})
		if (err == nil) == (len(names) == 0) {
			t.Errorf("got %v, %v", names, err)
		}
	})
}
