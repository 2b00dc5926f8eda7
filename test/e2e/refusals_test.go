//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func TestUnfitHostIsRefused(t *testing.T) {
	// Each script breaks only its own host's mount namespace.
	for name, tc := range map[string]struct {
		setup      string
		args       []string
		wantStderr []string
		prepare    func(*testing.T, *host)
	}{
		"not root": {wantStderr: []string{"root", "sudo"}, prepare: func(t *testing.T, h *host) {
			h.Wetdock = h.Env.With("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs", h.copyOfWetdock(t, ""))
		}},
		"a port in use": {wantStderr: []string{"7443", "in use", "--listen"}, prepare: func(_ *testing.T, h *host) {
			h.net.Listen("127.0.0.1:7443")
		}},
		"no nft": {wantStderr: []string{"nftables", "install"}, prepare: func(t *testing.T, h *host) {
			// It is hidden from wetdock alone, since the test lists the rules.
			const hide = `export PATH="$PATH:/usr/sbin:/sbin"; while nft=$(which nft); do mount --bind /dev/null "$nft"; done; exec "$0" "$@"`
			h.Wetdock = h.Env.With("unshare", "--mount", "sh", "-ec", hide, rig.Built(t, "bin/wetdock"))
		}},
		"no cgroups": {setup: "mount --make-rprivate /; mount -t tmpfs none /sys/fs/cgroup", wantStderr: []string{"cgroup", "mount them"}},
		"little memory": {
			setup:      "echo 'MemAvailable: 65536 kB' >/run/meminfo; mount --bind /run/meminfo /proc/meminfo",
			wantStderr: []string{"64 MiB of memory", "close other programs"},
		},
		"little disk": {setup: `mkdir "$WETDOCK_HOME"; mount -t tmpfs -o size=8m none "$WETDOCK_HOME"`,
			wantStderr: []string{"8 MiB free", "free some space"}},
		"a home on overlayfs": {
			setup:      `cd; mkdir home lower upper work; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none home`,
			wantStderr: []string{"overlayfs", "WETDOCK_HOME"},
		},
		"a range that a VPN routes": {
			setup: "ip route add 10.64.0.0/10 via 203.0.113.254", args: []string{"--network", "10.80.0.0/13"},
			wantStderr: []string{"10.64.0.0/10", "choose another"},
		},
		"a bad name": {args: []string{"My_Cluster"}, wantStderr: []string{"My_Cluster", "lower-case"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, nstest.NewHost(t))
			h.sh(t, "%s", tc.setup)
			if tc.prepare != nil {
				tc.prepare(t, h)
			}
			t.Cleanup(func() { h.Env.Try("umount", string(h.Home)) }) // It is a mount in some cases.
			before := h.state(t)
			assertFails(t, h.Wetdock.With("up").Try(tc.args...), tc.wantStderr...)
			assertEqual(t, "the host", h.state(t), before)
			assertEqual(t, "the home", entries(t, filepath.Join(h.root, string(h.Home))), nil)
		})
	}
}

func TestBadClusterIsRefused(t *testing.T) {
	c := dev(t)
	state := func() []any {
		return []any{c.management.Run(t, "get", "clusters,machines", "-o", "name"), c.status(t, "dev").Generation, c.sandboxPIDs(t)}
	}
	before := state()
	for command, wantStderr := range map[string][]string{
		"cluster create dev":                        {"already", "dev"},
		"cluster create Bad_Name":                   {"Bad_Name", "lower-case"},
		"cluster create " + strings.Repeat("a", 41): {"40"},
		"cluster create new --version 1.20":         {`1\.32`},
		"cluster create new --version 1.99":         {`1\.99`},
		"cluster create new --version latest":       {"version"},
		"cluster create new --nodes 65":             {"nodes", "64"},
		"cluster create new --cni calico":           {"cni", "none"},
		"serve --listen 127.0.0.1:7444":             {"already"},
	} {
		t.Run(command, func(t *testing.T) { assertFails(t, c.Wetdock.Try(strings.Fields(command)...), wantStderr...) })
	}
	for name, tc := range map[string]struct {
		cluster, spec string
		wantStderr    []string
	}{
		"a misspelt field":          {"dev", "{nodes: 2, nodeLables: {a: b}}", []string{"nodeLables"}},
		"a field of the wrong type": {"new", "{nodes: two}", []string{"nodes"}},
		"overlapping ranges": {"new", "{network: {podRange: 10.60.0.0/16, serviceRange: 10.60.8.0/24}}",
			[]string{"serviceRange", "overlap"}},
		"a range of the host's":   {"new", "{network: {podRange: 203.0.0.0/16}}", []string{"podRange", "overlap"}},
		"an unknown feature gate": {"dev", "{nodes: 2, featureGates: {NoSuchGate: true}}", []string{"featureGates", "NoSuchGate"}},
		"an unknown plugin": {"dev", "{nodes: 2, admissionPlugins: {enable: [NoSuchPlugin]}}",
			[]string{"admissionPlugins", "NoSuchPlugin"}},
		"a missing mount source": {"dev", "{nodes: 2, localMachines: {mounts: [{source: /no/such, target: /mnt}]}}",
			[]string{"mounts", "/no/such"}},
		"a field that cannot change": {"dev", "{nodes: 2, network: {podRange: 10.60.0.0/16}}", []string{"podRange", "cannot change"}},
	} {
		t.Run(name, func(t *testing.T) {
			assertFails(t, c.Wetdock.Try("up", "-f", c.WriteFile(t, clusterFile(tc.cluster, tc.spec))), tc.wantStderr...)
		})
	}
	t.Run("through kubectl", func(t *testing.T) {
		assertFails(t, c.management.WithInput(clusterFile("new", "{nodeLables: {a: b}}")).Try("apply", "-f", "-"), "nodeLables")
		assertFails(t, c.management.WithInput(clusterFile("a.b", "{}")).Try("apply", "-f", "-"), "metadata.name")
		assertFails(t, c.management.Try("patch", "cluster/dev", "--type=merge", "-p", `spec: {version: "1.33"}`), "version",
			"cannot be downgraded")
	})
	assertEqual(t, "clusters and sandboxes", state(), before)
}

func TestBadSpecStallsAndTheClusterRunsOn(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("shell", "dev-1", busyboxImage))
	session := c.startExecSession(t, "shell")
	state := func() []any { return []any{c.sandboxPIDs(t), programPID(t, c.planeDir(t), "kube-apiserver")} }
	before := state()
	for field, spec := range map[string]string{
		"featureGates":     "{featureGates: {NoSuchGate: true}}",
		"admissionPlugins": "{admissionPlugins: {enable: [NoSuchPlugin]}}",
		"mounts":           "{localMachines: {mounts: [{source: /no/such, target: /mnt}]}}",
	} {
		t.Run(field, func(t *testing.T) {
			c.patchSpec(t, "%s", spec)
			eventually(t, func() error {
				conditions := rig.Get[v1.Cluster](t, c.management, "get", "cluster/dev").Status.Conditions
				return hasCondition(conditions, v1.ConditionStalled, metav1.ConditionTrue, field)
			})
			session.roundTrip(t, "despite bad "+field)
		})
	}
	assertEqual(t, "processes", state(), before)
}

func TestServeRefusesADamagedDownload(t *testing.T) {
	h := newHost(t, nstest.NewHost(t))
	serveHTTP(t, h.internet.Listen(webAddress+":8000"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte("the program")))
		} else {
			fmt.Fprint(w, "the pr0gram")
		}
	}))
	// A cache of the test's own, with the one version that the service needs.
	cache := filepath.Join(h.Dir, "cache")
	have, err := filepath.Rel(rig.ServiceCache(), filepath.Dir(rig.Upstream(t, "kube-apiserver")))
	must(t, err)
	h.sh(t, "mkdir -p %[1]q; cp -s %[2]q/* %[1]q", filepath.Join(cache, have), filepath.Join(rig.ServiceCache(), have))
	h.Wetdock = h.Wetdock.WithEnv("WETDOCK_CACHE=" + cache)

	service := h.serve(t, "--source", "http://mirror.example.test:8000")
	assertEqual(t, "service.pid", h.servicePID(t), service.PID())
	assertFails(t, h.Wetdock.Try("cluster", "create", "new", "--version", "1.33.77"), "download", "(?i)checksum|damaged")
	assertEqual(t, "clusters", len(rig.Get[v1.ClusterList](t, h.Wetdock, "cluster", "list").Items), 0)
	must(t, filepath.WalkDir(cache, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if text, _ := os.ReadFile(path); string(text) == "the pr0gram" {
				t.Errorf("the cache keeps %s", path)
			}
		}
		return err
	}))

	must(t, syscall.Kill(service.PID(), syscall.SIGTERM))
	assertEqual(t, "the exit code of serve", service.Wait(t), 0)
}

// serve runs the service in the foreground, with no cluster.
func (h *host) serve(t *testing.T, flags ...string) *rig.Process {
	t.Helper()
	service := h.Wetdock.With("serve").Start(t, flags...)
	eventually(t, func() error {
		if err := h.Wetdock.Try("cluster", "list").Err; err != nil {
			return fmt.Errorf("%w\n%s", err, service.Output())
		}
		return nil
	})
	return service
}
