//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	oci "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/test/rig"
)

// assertRunsImages starts a pod for each image, named after its map key, and checks that the pod's file /mark contains that key.
func (c *cluster) assertRunsImages(t *testing.T, images map[string]string) {
	t.Helper()
	var pods []*corev1.Pod
	for mark, image := range images {
		pods = append(pods, pod(mark, fmt.Sprintf("%s-%d", c.name, len(pods)%2+1), image))
	}
	c.startPods(t, pods...)
	for mark := range images {
		must(t, succeeded(c.exec(mark, "cat /mark"), "^"+mark+"$"))
	}
}

// withEngines returns wetdock with a stand-in for docker and one for podman. Each has the one image ENGINE.test/app:1.
func (h *host) withEngines(t *testing.T) rig.Tool {
	t.Helper()
	dir := t.TempDir()
	for _, engine := range []string{"docker", "podman"} {
		ref := engine + ".test/app:1"
		script := fmt.Sprintf(`#!/bin/sh
case "$*" in
*save*%[1]s*) exec cat %[2]s ;;
*%[1]s*) echo sha256:0 ;;
*) echo 'Error: No such image' >&2; exit 1 ;;
esac
`, ref, rig.Archive(t, ref, rig.Busybox(t, engine)))
		must(t, os.WriteFile(filepath.Join(dir, engine), []byte(script), 0o755))
	}
	return h.Wetdock.WithEnv("PATH=" + dir + ":" + os.Getenv("PATH"))
}

// pulledArchive is what docker save writes from the containerd image store: the registry's whole index, and one platform's content.
func pulledArchive(t *testing.T, ref, mark string) (archive, digest string) {
	t.Helper()
	index, absent := oci.ImageIndex(empty.Index), rig.Busybox(t, "absent")
	for arch, image := range map[string]oci.Image{runtime.GOARCH: rig.Busybox(t, mark), "386": absent, "arm": absent} {
		index = mutate.AppendManifests(index,
			mutate.IndexAddendum{Add: image, Descriptor: oci.Descriptor{Platform: &oci.Platform{OS: "linux", Architecture: arch}}})
	}
	dir, archive := t.TempDir(), filepath.Join(t.TempDir(), "pulled.tar")
	written, err := layout.Write(dir, empty.Index)
	must(t, err)
	must(t, written.AppendIndex(index, layout.WithAnnotations(map[string]string{"io.containerd.image.name": ref})))
	hash, err := absent.Digest()
	must(t, err)
	must(t, written.RemoveBlob(hash))
	rig.Tool{}.Run(t, "tar", "-C", dir, "-cf", archive, "blobs", "index.json", "oci-layout")
	hash, err = index.Digest()
	must(t, err)
	return archive, hash.String()
}

func TestImageLoad(t *testing.T) {
	c := dev(t)
	load := c.withEngines(t).With("image", "load", "dev")

	dir, zipped := t.TempDir(), filepath.Join(t.TempDir(), "oci.tar.gz")
	ociLayout, err := layout.Write(dir, empty.Index)
	must(t, err)
	must(t, ociLayout.AppendImage(rig.Busybox(t, "oci"),
		layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "loaded.test/oci:1"})))
	c.sh(t, "cd %s; tar czf %s *", dir, zipped)
	piped, err := os.ReadFile(rig.Archive(t, "loaded.test/piped:1", rig.Busybox(t, "piped")))
	must(t, err)

	load.Run(t, zipped, rig.Archive(t, "short:1", rig.Busybox(t, "short")))
	load.WithInput(string(piped)).Run(t, "-")
	load.Run(t, "docker.test/app:1", "podman.test/app:1")
	c.assertRunsImages(t, map[string]string{
		"oci": "loaded.test/oci:1", "short": "short:1", "piped": "loaded.test/piped:1", "docker": "docker.test/app:1",
		"podman": "podman.test/app:1",
	})

	t.Run("a name that is loaded again means the new image", func(t *testing.T) {
		load.Run(t, rig.Archive(t, "short:1", rig.Busybox(t, "rebuilt")))
		c.assertRunsImages(t, map[string]string{"rebuilt": "short:1"})
	})
	t.Run("an image with several platforms, of which the archive holds one, by its digest", func(t *testing.T) {
		archive, digest := pulledArchive(t, "loaded.test/multi:1", "multi")
		load.Run(t, archive)
		c.startPods(t, pod("by-digest", "dev-1", "loaded.test/multi@"+digest), pod("by-both", "dev-2", "loaded.test/multi:1@"+digest))
		for _, name := range []string{"by-digest", "by-both"} {
			must(t, succeeded(c.exec(name, "cat /mark"), "^multi$"))
		}

		replacement, next := pulledArchive(t, "loaded.test/multi:1", "replaced")
		load.Run(t, replacement)
		eventually(t, func() error {
			if names := c.field(t, "node/dev-1", ".status.images[*].names"); !strings.Contains(names, "multi@"+next) ||
				strings.Contains(names, "multi@"+digest) {
				return fmt.Errorf("want the digest %s in place of %s in %s", next, digest, names)
			}
			return nil
		})
	})
	t.Run("an image for another processor", func(t *testing.T) {
		foreign := rig.Busybox(t, "foreign")
		config, err := foreign.ConfigFile()
		must(t, err)
		config.Architecture = "s390x"
		foreign, err = mutate.ConfigFile(foreign, config)
		must(t, err)
		assertFails(t, load.Try(rig.Archive(t, "foreign:1", foreign)), "--platform linux/"+runtime.GOARCH)
	})
	t.Run("an archive that is loaded again is imported again before the command ends", func(t *testing.T) {
		again := rig.Get[struct{ Items []v1.Image }](t, load, zipped).Items[0]
		for _, node := range []string{"dev-1", "dev-2"} {
			if got := c.machine(t, node).Status.Agent.ImageSerial; got < again.Serial || got == 0 {
				t.Errorf("%s has imported up to load %d, want %d", node, got, again.Serial)
			}
		}
	})
}

func TestDamagedImageIsRefused(t *testing.T) {
	h := sharedHost(t)
	load := h.withEngines(t).With("image", "load", "dev")
	good, err := os.ReadFile(rig.Archive(t, "loaded.test/damaged:1", rig.Busybox(t, "damaged")))
	must(t, err)
	flipped := slices.Clone(good)
	flipped[len(good)/2] ^= 1

	state := func() []any {
		status := h.status(t, "dev").Status
		return []any{status.Images, entries(t, filepath.Join(h.Home.Images(), status.ID))}
	}
	before := state()
	for what, content := range map[string]string{
		"cut short": string(good[:len(good)/2]), "one bit wrong": string(flipped), "empty": "", "text": "FROM scratch\n",
	} {
		t.Run(what, func(t *testing.T) { assertFails(t, load.Try(h.WriteFile(t, content)), "archive") })
	}
	assertFails(t, load.Try("absent.test/app:1"), "absent.test/app:1")
	assertEqual(t, "the cluster's images", state(), before)
}

// The kubelet's default thresholds are percentages of the disk, which a laptop often exceeds with gigabytes still free.
func TestAFullishDiskEvictsNothing(t *testing.T) {
	var configz struct {
		KubeletConfig struct {
			ImageGCHighThresholdPercent int
			EvictionHard                map[string]string
		}
	}
	must(t, json.Unmarshal([]byte(sharedHost(t).Cluster(t, "dev").Run(t, "get", "--raw", "/api/v1/nodes/dev-1/proxy/configz")), &configz))
	if got := configz.KubeletConfig.ImageGCHighThresholdPercent; got <= 90 {
		t.Errorf("images are collected once the disk is %d%% full", got)
	}
	for _, signal := range []string{"nodefs.available", "imagefs.available"} {
		if limit := configz.KubeletConfig.EvictionHard[signal]; limit != "0%" && strings.HasSuffix(limit, "%") {
			t.Errorf("pods are evicted when %s is below %s", signal, limit)
		}
	}
}

// registryOf holds one image, REPOSITORY:1, whose mark is the repository's last element.
func registryOf(t *testing.T, repository string) http.Handler {
	t.Helper()
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(handler)
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/" + repository + ":1")
	must(t, err)
	must(t, remote.Write(tag, rig.Busybox(t, filepath.Base(repository))))
	return handler
}

func TestPullingImages(t *testing.T) {
	c := dev(t)
	t.Run("with TLS and a password, from a mirror, and from the host", func(t *testing.T) {
		private := registryOf(t, "private")
		ca := serveTLS(t, c.internet.Listen(webAddress+":443"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != "ada" || password != `p"ss word` {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			private.ServeHTTP(w, r)
		}), "registry.example.test")
		serveHTTP(t, c.internet.Listen(webAddress+":5001"), registryOf(t, "library/mirrored"))
		serveHTTP(t, c.net.Listen(":5000"), registryOf(t, "plain"))
		c.management.Run(t, "create", "secret", "generic", c.namespace, "--from-literal=username=ada", `--from-literal=password=p"ss word`)
		t.Cleanup(func() { c.management.Run(t, "delete", "secret", c.namespace) })

		onHost := wire.HostName + ":5000"
		c.startPods(t, pod("client", "", busyboxImage))
		assertEqual(t, "before the Cluster names the host's port, pods reach", c.reachable(t, "client", onHost), []string{})
		c.patchSpec(t, `{registries: [{host: registry.example.test, ca: %q, credentialsSecret: %s}, {host: %q, plainHTTP: true}, `+
			`{host: docker.io, mirrors: ["http://mirror.example.test:5001"]}]}`, ca, c.namespace, onHost)
		c.awaitReady(t, "dev")
		c.assertRunsImages(t, map[string]string{"private": "registry.example.test/private:1", "plain": onHost + "/plain:1",
			"mirrored": "mirrored:1"})
	})
	t.Run("through a proxy", func(t *testing.T) {
		// Only the proxy knows this name, and only it can reach this address.
		ca := serveTLS(t, c.internet.Listen("127.0.0.1:5443"), registryOf(t, "proxied"), "hidden.test")
		serveProxy(t, c.internet, webAddress+":3128", map[string]string{"hidden.test:443": "127.0.0.1:5443"})
		c.patchSpec(t, `{proxy: {url: "http://proxy.example.test:3128"}, registries: [{host: hidden.test, ca: %q}]}`, ca)
		c.awaitReady(t, "dev")
		c.assertRunsImages(t, map[string]string{"proxied": "hidden.test/proxied:1"})
	})
}
