//go:build e2e && linux

package e2e

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/test/rig"
)

// awaitManagementVersion waits until wetdock version ends with the pattern.
func (h *host) awaitManagementVersion(t *testing.T, pattern string) {
	t.Helper()
	eventually(t, func() error { return matches(h.Wetdock.Run(t, "version"), "management API "+pattern) })
}

func TestDefaultManagementAPIFollowsTheDefaultVersion(t *testing.T) {
	longTest(t, "test-defaults")
	h := newHost(t, nstest.NewHost(t))
	// The default version is the newest in the cache, so the test gives the service a cache of its own.
	cache, releases := t.TempDir(), "kubernetes/linux-"+runtime.GOARCH
	must(t, os.MkdirAll(filepath.Join(cache, releases), 0o755))
	h.Wetdock = h.Wetdock.WithEnv("WETDOCK_CACHE=" + cache)
	add := func(minor string) {
		from := glob(filepath.Join(rig.ServiceCache(), releases, minor+".*"))[0]
		must(t, os.Symlink(from, filepath.Join(cache, releases, filepath.Base(from))))
	}
	up := h.Wetdock.With("up", "small", "--nodes", "0")
	serves := func(minor string) {
		t.Helper()
		must(t, succeeded(h.Management(t).Try("get", "--raw", "/version"), `"gitVersion": "v`+minor+`\.`))
	}
	add("1.32")
	up.Run(t)
	h.awaitManagementVersion(t, `Kubernetes 1\.32\.\d+$`)

	broken := filepath.Join(cache, releases, "1.33.0")
	must(t, os.Mkdir(broken, 0o755))
	for _, program := range artifacts.PlaneBinaries {
		rig.Tool{}.Run(t, "cp", "/bin/false", filepath.Join(broken, program))
	}
	const failed = `Kubernetes 1\.32\.\d+; the upgrade to 1\.33\.0 failed`
	t.Run("a version that cannot start leaves the old one serving", func(t *testing.T) {
		before := programPID(t, h.managementDir(t), "kube-apiserver")
		h.killService(t)
		up.Run(t)
		h.awaitManagementVersion(t, failed)
		serves("1.32")
		assertEqual(t, "the old API server runs on", rig.Alive(before), true)
	})
	t.Run("and so it does after a reboot in the middle", func(t *testing.T) {
		h.Wetdock.Run(t, "down")
		stored := h.readSettings(t)
		stored.UpgradingTo = "1.33.0"
		must(t, atomicfile.WriteJSON(h.Home.StateFile(), stored))
		up.Run(t)
		h.awaitManagementVersion(t, failed)
		serves("1.32")
	})
	must(t, os.RemoveAll(broken))

	w := h.newWriter(t, "management", h.Wetdock.Run(t, "kubeconfig"))
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() { w.run(ctx) })
	add("1.33")
	add("1.34")
	h.killService(t)
	h.Wetdock.With("serve").Start(t)
	eventually(t, func() error { return matches(h.readSettings(t).UpgradingTo, `^1\.33\.`) })
	h.killService(t)
	up.Run(t)
	h.awaitManagementVersion(t, `Kubernetes 1\.34\.\d+$`)
	serves("1.34")
	w.awaitProgress(t)
	stop()
	writing.Wait()
	w.assertNothingLost(t)
	must(t, succeeded(h.Wetdock.Try("backup", "list", "--management"),
		`management-before-1-33-[1-9]\S* +management +upgrade +1\.32\..* stored`,
		`management-before-1-34-\S+ +management +upgrade +1\.33\..* stored`))
	h.awaitReady(t, "small")
	assertMatches(t, h.status(t, "small").Status.Version, `^1\.32\.`)

	t.Run("it never starts empty", func(t *testing.T) {
		data, etcd := filepath.Join(h.managementDir(t), "data", "etcd"), programPID(t, h.managementDir(t), "etcd")
		must(t, os.Rename(data, data+".away"))
		killAll(t, etcd)
		eventually(t, func() error {
			log, err := os.ReadFile(lifecycle.LogFile(h.Home))
			return errors.Join(err, matches(string(log), "the management API never starts empty"))
		})
		assertEqual(t, "what etcd has written", entries(t, data), nil)
		must(t, os.Rename(data+".away", data))
		w.assertNothingLost(t)
	})
}

func (h *host) readSettings(t *testing.T) settings.Settings {
	t.Helper()
	stored, err := settings.Read(h.Home)
	must(t, err)
	return stored
}

func (h *host) managementDir(t *testing.T) string {
	t.Helper()
	return filepath.Join(h.Home.Planes(), h.readSettings(t).ID)
}

func TestDefaultOperatorsKubeconfigCanBeRevoked(t *testing.T) {
	longTest(t, "test-defaults")
	h := newHost(t, nstest.NewHost(t))
	h.Wetdock.WithInput(clusterFile("dev", "{nodes: 1, "+noMetricsServer+"}")).Run(t, append(upShared, "-f", "-")...)
	c := h.defaultNamespace(t, "dev")
	c.startPods(t, pod("web", "", helloImage))
	url, containers := c.exposeWeb(t, "web"), c.containers(t)
	stop := keepRequesting(t, map[string]func() error{
		"the cluster's API": func() error { return c.kubectl.Try("exec", "web", "--", "hello").Err },
		"the load balancer": func() error { return get(h.net, url, "Hello from web") },
	})
	h.assertRevokesOperator(t, consoleOrigin, "rotate")
	stop()
	h.awaitReady(t, "dev")
	assertEqual(t, "the containers", c.containers(t), containers)
	h.Wetdock.Run(t, "backup", "create", "dev") // It reads the cluster's keys from a Secret.

	t.Run("in an installation", func(t *testing.T) {
		const door = hostAddress + ":8443"
		installed := &host{Service: rig.New(t, h.Env.Argv...), net: h.net, internet: h.internet}
		installed.serve(t, "--management-kubeconfig", h.Kubeconfig, "--listen", "0.0.0.0:8443", "--advertise", door)
		eventually(t, func() error { return installed.Wetdock.Try("project", "show", "default").Err })
		installed.assertRevokesOperator(t, "https://"+door, "rotate", "--management-kubeconfig", h.Kubeconfig)
	})
}

// assertRevokesOperator runs a rotation, and checks which credentials are accepted afterwards.
func (h *host) assertRevokesOperator(t *testing.T, origin string, rotate ...string) {
	t.Helper()
	h.Wetdock.Run(t, "project", "create", tenantProject)
	alice, thief := h.addUser(t, "alice", "viewer"), newLaptop(t, h.net)

	leaked := h.Wetdock.Run(t, "kubeconfig")
	must(t, os.Mkdir(filepath.Join(thief.dir, "home"), 0o700))
	must(t, os.WriteFile(filepath.Join(thief.dir, "home", "client.kubeconfig"), []byte(leaked), 0o600))
	assertFails(t, thief.wetdock.Try("rotate"), "there is no service in")
	browser := h.NewConsoleClient(t, origin)
	browser.Client.Transport.(*http.Transport).DialContext = h.net.Dial
	browser.SignIn(t, thief.wetdock.Run(t, "console"))
	watch := h.KubectlWith(t, leaked).Start(t, "get", "projects", "--watch")
	watch.Await(t, "default")

	must(t, succeeded(h.Wetdock.Try(rotate...), "every earlier operator's kubeconfig fails"))

	watch.Wait(t)
	assertFails(t, h.KubectlWith(t, leaked).Try("get", "--raw", "/apis/wetdock.io/v1/clusters"), "You must be logged in")
	assertFails(t, thief.wetdock.Try("cluster", "list"), "does not accept this client's credentials")
	// The service's endpoint refuses in the handshake, and the client may see the closed connection before the alert.
	assertFails(t, thief.wetdock.Try("invite", "mallory"), "the service at .* does not (accept this client's credentials|answer)")
	eventually(t, func() error { return matches(browser.Get(t, "/").Header.Get("Location"), "^/sign-in") })

	h.Management(t).Run(t, "get", "clusters")
	h.Wetdock.Run(t, "invite", "bob")
	must(t, succeeded(alice.wetdock.Try("project", "list"), tenantProject+" +viewer"))
	alice.wetdock.Run(t, "cluster", "list")
}
