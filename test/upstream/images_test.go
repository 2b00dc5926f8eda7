//go:build upstream && linux

package upstream

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/wetdock/wetdock/test/rig"
)

// serveImages runs a registry with stand-ins for the images that the tests name, and returns its port.
func serveImages(t *testing.T, prepared string) int {
	t.Helper()
	listener, err := net.Listen("tcp4", ":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	port := listener.Addr().(*net.TCPAddr).Port

	for ref, image := range standIns(t, prepared) {
		tag, err := name.NewTag(fmt.Sprintf("127.0.0.1:%d/%s", port, ref))
		if err == nil {
			err = remote.Write(tag, image)
		}
		if err != nil {
			t.Fatalf("push %s: %v", ref, err)
		}
	}
	return port
}

// busyboxShell runs busybox's shell, whose messages a test expects. Debian's build drops variables with a dash or a dot
// in their name, which upstream's build keeps, so a container that has such a variable gets bash.
const busyboxShell = `#!/usr/bin/bash
if grep -qz '^[^=]*[^[:alnum:]_=][^=]*=' /proc/$$/environ; then exec -a "$0" bash "$@"; fi
exec -a "$0" busybox "$@"
`

// standIns are keyed by their names under registry.k8s.io, which are those of test/utils/image in the pinned module.
func standIns(t *testing.T, prepared string) map[string]oci.Image {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	built := func(name string) string { return read(filepath.Join(prepared, name)) }
	base, err := tarball.LayerFromFile(filepath.Join(prepared, "base.tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	agnhost := layer(t,
		file{name: "agnhost", mode: 0o755, content: built("agnhost")},
		file{name: "agnhost-2", mode: 0o777, link: "agnhost"},
		file{name: "uploads/", mode: 0o755},
		file{name: "localhost.crt", mode: 0o644, content: built("localhost.crt")},
		file{name: "localhost.key", mode: 0o644, content: built("localhost.key")},
		file{name: "etc/passwd", mode: 0o644, content: "root:x:0:0::/root:/bin/sh\nuser-defined-in-image:x:1000:1000::/:/bin/sh\n"},
		file{name: "etc/group", mode: 0o644,
			content: "root:x:0:\nuser-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\n"})
	nautilus := layer(t,
		file{name: "nautilus.jpg", mode: 0o644, content: built("nautilus.jpg")},
		file{name: "data.json", mode: 0o644, content: built("data.json")})
	page := layer(t, file{name: "usr/local/apache2/htdocs/index.html", mode: 0o644,
		content: "<html><body><h1>It works!</h1></body></html>\n"})
	setuid := layer(t, file{name: "usr/local/bin/nnp", mode: 0o6755, content: built("nonewprivs")})
	pause := layer(t, file{name: "pause", mode: 0o755, content: read(rig.Built(t, "libexec/wetdock/pause"))})

	sampleServer := layer(t, file{name: "sample-apiserver", mode: 0o755, content: built("sample-apiserver")})
	etcd := layer(t, file{name: "usr/local/bin/etcd", mode: 0o755, content: read(rig.Built(t, "libexec/wetdock/etcd"))})
	ash := layer(t, file{name: "usr/bin/sh", mode: 0o755, content: busyboxShell})

	shell := image(t, oci.Config{Cmd: []string{"sh"}}, base)
	// As PID 1, busybox's httpd would ignore TERM.
	web := image(t, oci.Config{Cmd: []string{"sh", "-c", "trap exit TERM; busybox httpd -f -p 80 -h /usr/local/apache2/htdocs & wait"}},
		base, page)
	const e2e = "e2e-test-images/"
	return map[string]oci.Image{
		e2e + "agnhost:2.56": image(t, oci.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"pause"}}, base, agnhost),
		e2e + "nautilus:1.7": image(t, oci.Config{Entrypoint: []string{"/agnhost"}, Cmd: []string{"test-webserver"}}, base,
			agnhost, nautilus),
		e2e + "nonewprivs:1.3":          image(t, oci.Config{Cmd: []string{"nnp"}}, base, setuid),
		e2e + "busybox:1.37.0-1":        image(t, oci.Config{Cmd: []string{"sh"}}, base, ash),
		e2e + "sample-apiserver:1.29.2": image(t, oci.Config{Entrypoint: []string{"/sample-apiserver"}}, base, sampleServer),
		"etcd:3.6.4-0":                  image(t, oci.Config{}, base, etcd),
		e2e + "jessie-dnsutils:1.7":     shell,
		e2e + "httpd:2.4.38-4":          web,
		e2e + "httpd:2.4.39-4":          web,
		e2e + "nginx:1.14-4":            web,
		e2e + "nginx:1.15-4":            web,
		"pause:3.10.1":                  image(t, oci.Config{Entrypoint: []string{"/pause"}, User: "65535:65535"}, pause),
	}
}

type file struct {
	name, content, link string
	mode                int64
}

func layer(t *testing.T, files ...file) oci.Layer {
	t.Helper()
	var archive bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	w := tar.NewWriter(zipped)
	for _, f := range files {
		header := &tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}
		if f.link != "" {
			header.Typeflag = tar.TypeSymlink
			header.Linkname = f.link
		}
		if err := w.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(w, f.content); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(w.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	l, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func image(t *testing.T, config oci.Config, layers ...oci.Layer) oci.Image {
	t.Helper()
	config.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	img, err := mutate.ConfigFile(empty.Image, &oci.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: oci.RootFS{Type: "layers"}, Config: config,
	})
	if err == nil {
		img, err = mutate.AppendLayers(img, layers...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return img
}
