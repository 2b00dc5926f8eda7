//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/nstest"
)

func TestLostHostIsRebuilt(t *testing.T) {
	longTest(t, "test-backup")
	lost := newHost(t, nstest.NewHost(t))
	store := filepath.Join(t.TempDir(), "store")
	lost.Wetdock.WithInput(clusterFile("far", "{"+lean+"}")).Run(t, append(upShared, "-f", "-")...)
	c := lost.view(t, "far")
	ann := lost.newOffice(t, 1).newComputer(t, "ann", "192.168.1.10")
	ann.launch(t, "exec "+computerWetdock+" node join "+lost.Wetdock.Run(t, "node", "token", "far")+" --foreground")
	eventually(t, func() error { return c.kubectl.Try("get", "node/ann").Err })
	c.fill(t)
	c.start(t, pod("web", "ann", helloImage))
	url := c.publish(t, "first")
	lost.awaitReady(t, "far")
	container := c.field(t, "pod/web", ".status.containerStatuses[0].containerID")

	lost.Wetdock.Run(t, "backup", "store", store)
	key := lost.WriteFile(t, "\ufeff"+strings.ReplaceAll(lost.Wetdock.Run(t, "backup", "key"), "\n", "\r\n"))
	lost.Wetdock.Run(t, "backup", "create", "far", "--name", "older")
	lost.Wetdock.Run(t, "backup", "create", "--management", "--name", "records")
	c.kubectl.Run(t, "create", "configmap", "since")
	before := objectsOf(t, c.kubectl)
	lost.Wetdock.Run(t, "backup", "create", "far", "--name", "newer") // The management data has never heard of it.
	kubeconfig := lost.Wetdock.Run(t, "cluster", "kubeconfig", "far")
	refused(t, lost.Wetdock.Try("backup", "rebuild", store, "--key", key, "--yes"), "already runs")
	must(t, printed(lost.Wetdock.Try("down", "--purge", "--yes"), "the backups' key too", "any other store stay"))

	// Another computer takes the address.
	h := newHost(t, nstest.NewHost(t))
	lost.net.Run("ip link del wan")
	h.net.Run("ip link del wan")
	h.net.Connect("wan", hostAddress+"/24", lost.internet, "hosting", "203.0.113.254/24")
	h.net.Run("ip route add default via 203.0.113.254")

	wrong := "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"
	refused(t, h.Wetdock.WithInput(wrong).Try("backup", "rebuild", store, "--key", "-"), "wrong key")
	path := glob(store + "/wetdock-system/records.*")[0]
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, content[:len(content)-1], 0o600))
	refused(t, h.Wetdock.Try("backup", "rebuild", store, "--key", key), "truncated")
	same(t, "the home after the refusals", entries(t, string(h.Home)), nil)
	must(t, os.WriteFile(path, content, 0o600))

	must(t, printed(h.Wetdock.Try("backup", "rebuild", store, "--key", key), "rebuilt, with 1 cluster"))
	c = &cluster{host: h, name: "far", namespace: "default", management: h.Management(t), kubectl: h.KubectlWith(t, kubeconfig)}
	c.awaitOutcome(t, v1.OperationRestore)
	holds(t, c.kubectl, before, "Endpoint")
	must(t, printed(c.kubectl.Try("exec", "web", "--", "hello"), "Hello"))
	same(t, "the joined machine's container", c.field(t, "pod/web", ".status.containerStatuses[0].containerID"), container)
	c.answersAt(t, url)
	c.hasBackups(t, "newer", "older")
	must(t, printed(h.Wetdock.Try("backup", "list", "--management"), "records +management .* stored"))

	t.Run("with only the management data lost", func(t *testing.T) {
		h.Wetdock.Run(t, "backup", "create", "--management")
		c.kubectl.Run(t, "create", "configmap", "latest")
		id := c.management.Run(t, "get", "backups", "-n", v1.SystemNamespace, "-o", "jsonpath={.items[0].status.clusterID}")
		h.Wetdock.Run(t, "down")
		must(t, os.RemoveAll(filepath.Join(h.Home.PlaneData(id), "etcd")))
		refused(t, h.Wetdock.Try("up"), "management data is missing", "backup rebuild")
		refused(t, h.Wetdock.Try("backup", "rebuild", store, "--key", key), "--yes")
		h.Wetdock.Run(t, "backup", "rebuild", store, "--key", h.Home.BackupKey(), "--yes")
		h.awaitReady(t, "far")
		c.kubectl.Run(t, "get", "configmap/latest")
	})
	t.Run("with no management data", func(t *testing.T) {
		h.Wetdock.Run(t, "down", "--purge", "--yes")
		h.Wetdock.Run(t, "up", "other", "--nodes", "0")
		h.Wetdock.Run(t, "backup", "store", store)
		must(t, matches(h.Wetdock.Try("backup", "import").Stdout, "newer +wrong key"))
		h.Wetdock.Run(t, "backup", "key", "--add", key)
		must(t, printed(h.Wetdock.Try("backup", "import"), "default +newer +imported"))
		must(t, printed(h.Wetdock.Try("backup", "restore", "newer", "--nodes", "1"), "Cluster far is ready"))
		holds(t, h.Cluster(t, "far"), before, append(ofOneCluster, "Service default/first")...)
	})
}
