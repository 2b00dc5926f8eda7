//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestLostHostIsRebuilt(t *testing.T) {
	longTest(t, "test-backup")
	lost := newHost(t, nstest.NewHost(t))
	store := filepath.Join(t.TempDir(), "store")
	lost.Wetdock.WithInput(clusterFile("far", "{"+noMetricsServer+"}")).Run(t, append(upShared, "-f", "-")...)
	c := lost.defaultNamespace(t, "far")
	ann := lost.newOffice(t, 1).newComputer(t, "ann", "192.168.1.10")
	ann.launch(t, "exec "+computerWetdock+" node join "+lost.Wetdock.Run(t, "node", "token", "far")+" --foreground")
	eventually(t, func() error { return c.kubectl.Try("get", "node/ann").Err })
	c.createSampleObjects(t)
	c.startPods(t, pod("web", "ann", helloImage))
	url := c.exposeWeb(t, "first")
	lost.awaitReady(t, "far")
	container := c.field(t, "pod/web", ".status.containerStatuses[0].containerID")

	lost.Wetdock.Run(t, "backup", "store", store)
	key := lost.WriteFile(t, "\ufeff"+strings.ReplaceAll(lost.Wetdock.Run(t, "backup", "key"), "\n", "\r\n"))
	lost.Wetdock.Run(t, "backup", "create", "far", "--name", "older")
	lost.Wetdock.Run(t, "backup", "create", "--management", "--name", "records")
	c.kubectl.Run(t, "create", "configmap", "since")
	before := objectsOf(t, c.kubectl)
	lost.Wetdock.Run(t, "backup", "create", "far", "--name", "newer") // The backup of the management data does not list it.
	kubeconfig := lost.Wetdock.Run(t, "cluster", "kubeconfig", "far")
	assertFails(t, lost.Wetdock.Try("backup", "rebuild", store, "--key", key, "--yes"), "already runs")
	must(t, succeeded(lost.Wetdock.Try("down", "--purge", "--yes"), "the backups' key too", "any other store stay"))

	// Another host takes over the address.
	h := newHost(t, nstest.NewHost(t))
	lost.net.Run("ip link del wan")
	h.net.Run("ip link del wan")
	h.net.Connect("wan", hostAddress+"/24", lost.internet, "hosting", "203.0.113.254/24")
	h.net.Run("ip route add default via 203.0.113.254")

	wrong := "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"
	assertFails(t, h.Wetdock.WithInput(wrong).Try("backup", "rebuild", store, "--key", "-"), "wrong key")
	path := glob(store + "/wetdock-system/records.*")[0]
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, content[:len(content)-1], 0o600))
	assertFails(t, h.Wetdock.Try("backup", "rebuild", store, "--key", key, "--from", "records"), "truncated")
	assertEqual(t, "the home after the refusals", entries(t, string(h.Home)), nil)
	must(t, os.WriteFile(path, content, 0o600))

	must(t, succeeded(h.Wetdock.Try("backup", "rebuild", store, "--key", key, "--from", "records"), "rebuilt, with 1 cluster"))
	c = &cluster{host: h, name: "far", namespace: "default", management: h.Management(t), kubectl: h.KubectlWith(t, kubeconfig)}
	c.awaitOperationSuccess(t, v1.OperationRestore)
	awaitObjects(t, c.kubectl, before, "Endpoint")
	must(t, succeeded(c.kubectl.Try("exec", "web", "--", "hello"), "Hello"))
	assertEqual(t, "the joined machine's container", c.field(t, "pod/web", ".status.containerStatuses[0].containerID"), container)
	c.awaitWeb(t, url)
	c.awaitBackups(t, "newer", "older")
	must(t, succeeded(h.Wetdock.Try("backup", "list", "--management"), "records +management .* stored"))

	t.Run("with only the management data lost", func(t *testing.T) {
		h.Wetdock.Run(t, "backup", "create", "--management")
		c.kubectl.Run(t, "create", "configmap", "latest")
		id := c.management.Run(t, "get", "backups", "-n", v1.SystemNamespace, "-o", "jsonpath={.items[0].status.clusterID}")
		h.Wetdock.Run(t, "down")
		must(t, os.RemoveAll(filepath.Join(h.Home.PlaneData(id), "etcd")))
		assertFails(t, h.Wetdock.Try("up"), "management data is missing", "backup rebuild")
		assertFails(t, h.Wetdock.Try("backup", "rebuild", store, "--key", key), "--yes")
		h.Wetdock.Run(t, "backup", "rebuild", store, "--key", h.Home.BackupKey(), "--yes")
		c.kubectl.Run(t, "get", "configmap/latest")
	})
	t.Run("with no management data", func(t *testing.T) {
		h.Wetdock.Run(t, "down", "--purge", "--yes")
		h.Wetdock.Run(t, "up", "other", "--nodes", "0")
		h.Wetdock.Run(t, "backup", "store", store)
		must(t, matches(h.Wetdock.Try("backup", "import").Stdout, "newer +wrong key"))
		h.Wetdock.Run(t, "backup", "key", "--add", key)
		must(t, succeeded(h.Wetdock.Try("backup", "import"), "default +newer +imported"))
		must(t, succeeded(h.Wetdock.Try("backup", "restore", "newer", "--nodes", "1"), "Cluster far is ready"))
		awaitObjects(t, h.Cluster(t, "far"), before, append(clusterSpecificObjects, "Service default/first")...)
	})
}

// TestLostHostIsRebuiltInPlace rebuilds from a backup that is older than a node, a volume, a rotation, an upgrade, a rule and a revocation.
func TestLostHostIsRebuiltInPlace(t *testing.T) {
	longTest(t, "test-backup")
	h := newHost(t, nstest.NewHost(t))
	h.Wetdock.WithInput(clusterFile("dev", `{version: "1.33", `+noMetricsServer+"}")).Run(t, "up", "-f", "-")
	h.Wetdock.Run(t, "project", "create", "shop")
	h.Wetdock.Run(t, "project", "grant", "shop", "ann", "--role", "admin")
	h.Wetdock.Run(t, "backup", "create", "--management", "--name", "old")

	retired := h.Cluster(t, "dev")
	h.Wetdock.Run(t, "cluster", "upgrade", "dev", "--version", "1.34")
	h.Wetdock.Run(t, "cluster", "rotate", "dev", "--now")
	h.Wetdock.Run(t, "project", "revoke", "shop", "ann")
	h.Wetdock.Run(t, "firewall", "deny", "--from", "192.0.2.0/24", "--name", "later")
	h.Wetdock.Run(t, "cluster", "restrict", "dev", "--from", "198.51.100.0/24")
	h.Wetdock.Run(t, "cluster", "scale", "dev", "--nodes", "1")
	h.loadBusybox(t, "dev")
	c := h.defaultNamespace(t, "dev")
	c.kubectl.Run(t, "create", "secret", "generic", "later", "--from-literal=word=sesame")
	writer := pod("writer", "", busyboxImage, c.claim(t, "data"))
	writer.Spec.TerminationGracePeriodSeconds = new(int64(1))
	c.startPods(t, writer)
	must(t, c.exec("writer", "echo precious > /data/file").Err)
	machine, version := c.machine(t, "dev-1").Spec.ID, h.status(t, "dev").Status.Version
	plane := filepath.Join(h.Home.Planes(),
		c.management.Run(t, "get", "backup/old", "-n", v1.SystemNamespace, "-o", "jsonpath={.status.clusterID}"))

	versionFile := filepath.Join(c.planeDir(t), "files/version")

	rebuild := h.Wetdock.With("backup", "rebuild", "default", "--key", h.Home.BackupKey(), "--from", "old", "--yes")
	assertKeepsNewerState := func(t *testing.T, wantStderr string) {
		r := rebuild.Try()
		must(t, succeeded(r, "rebuilt, with 1 cluster"))
		assertMatches(t, r.Stderr, wantStderr)
		dev := h.status(t, "dev")
		must(t, hasCondition(dev.Status.Conditions, v1.ConditionReady, metav1.ConditionTrue))
		assertEqual(t, "the version", dev.Status.Version, version)
		assertEqual(t, "the API's source ranges", dev.Spec.Network.APISourceRanges, []string{"198.51.100.0/24"})
		assertEqual(t, "the machine", c.machine(t, "dev-1").Spec.ID, machine)
		assertEqual(t, "the Secret", c.kubectl.Run(t, "get", "secret/later", "-o", "go-template={{base64decode .data.word}}"), "sesame")
		must(t, failed(retired.Try("get", "--raw=/api"), "logged in"))
		eventually(t, func() error { return succeeded(c.exec("writer", "cat /data/file"), "precious") })
		assertEqual(t, "the roles in shop", c.management.Run(t, "get", "rolebindings", "-n", "shop", "-o", "name"), "")
		c.management.Run(t, "get", "firewallrule/later")
		must(t, succeeded(h.Wetdock.Try("backup", "store", "-o", "json"), `"keyTaken": false`))
	}
	t.Run("with the management data whole", func(t *testing.T) {
		h.Wetdock.Run(t, "down")
		assertKeepsNewerState(t, "is whole, and newer than the backup")
		assertEqual(t, "the copies of the former data", len(glob(plane+"/former-*/member/snap/db")), 1)
	})
	t.Run("with the management data damaged", func(t *testing.T) {
		h.Wetdock.Run(t, "down")
		must(t, os.Truncate(filepath.Join(plane, "data/etcd/member/snap/db"), 20<<10))
		// A control plane that an earlier wetdock last ran has no such file.
		must(t, os.Remove(versionFile))
		assertKeepsNewerState(t, "keeps its keys")
		assertEqual(t, "the copies of the former data", len(glob(plane+"/former-*/member/snap/db")), 2)
	})
	t.Run("with a project and a cluster that are newer than the backup", func(t *testing.T) {
		h.Wetdock.Run(t, "project", "create", "later")
		later := h.Wetdock.With("--project", "later")
		later.Run(t, "cluster", "create", "web", "--nodes", "0")
		web := h.KubectlWith(t, later.Run(t, "cluster", "kubeconfig", "web"))
		web.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=sesame")
		h.Wetdock.Run(t, "down")
		must(t, os.Truncate(filepath.Join(plane, "data/etcd/member/snap/db"), 20<<10))
		r := rebuild.Try()
		must(t, succeeded(r, "rebuilt, with 2 clusters"))
		assertMatches(t, r.Stderr, "Cluster web is newer than the backup, and stays")
		assertEqual(t, "the Secret", web.Run(t, "get", "secret/kept", "-o", "go-template={{base64decode .data.word}}"), "sesame")
	})
	t.Run("down backs up the change just before it", func(t *testing.T) {
		h.Wetdock.Run(t, "firewall", "deny", "--from", "203.0.113.0/24", "--name", "latest")
		h.Wetdock.Run(t, "down")
		h.Wetdock.Run(t, "backup", "rebuild", "default", "--key", h.Home.BackupKey(), "--roll-back", "--yes")
		c.management.Run(t, "get", "firewallrule/latest")
	})
}
