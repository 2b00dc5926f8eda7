//go:build e2e && linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func TestInstallationByHelm(t *testing.T) {
	c := emptyHostCluster(t)
	before := contentsOf(t, c)
	client, dir := c.Client(t), t.TempDir()
	helm := rig.Tool{}.With("nsenter", "--net="+c.LAN.Path(), rig.Built(t, ".tools/helm")).WithEnv("KUBECONFIG="+c.Kubeconfig, "HOME="+dir)
	version := strings.Fields(client.Wetdock.Run(t, "version"))[1]
	helm.Run(t, "package", filepath.Join(rig.Checkout(t), "charts/wetdock"), "--version", version, "--app-version", version,
		"--destination", dir)
	// With no values set, the address comes from the front doors' Service.
	helm.Run(t, "install", "wetdock", glob(dir + "/*.tgz")[0])
	client.SignIn(t)
	i := newInstalled(t, client)
	i.Wetdock.Run(t, "cluster", "create", "charted")
	must(t, succeeded(i.Cluster(t, "charted").Try("cluster-info"), rig.FrontDoorEndpoint))

	member := i.members(t, "charted")[0].UID
	helm.Run(t, "upgrade", "wetdock", glob(dir + "/*.tgz")[0], "--set", "frontDoor.replicas=3,planes.replaceAfter=1m")
	i.awaitPods(t, 1)
	assertEqual(t, "the front doors", len(c.Pods(t, installation.FrontDoor)), 3)
	assertEqual(t, "the member's pod after the upgrade", i.members(t, "charted")[0].UID, member)

	assertFails(t, helm.Try("uninstall", "wetdock"), "charted")
	assertFails(t, c.Kubectl.Try("delete", "namespace", installation.Namespace), "wetdock uninstall")
	i.Wetdock.Run(t, "cluster", "delete", "charted", "--yes")
	helm.Run(t, "uninstall", "wetdock", "--wait")
	eventually(t, func() error {
		if left := added(before, contentsOf(t, c)); left != "" {
			return fmt.Errorf("left in the host cluster:\n%s", left)
		}
		return nil
	})
}

func TestInstallationFromOutside(t *testing.T) {
	c := emptyHostCluster(t)
	i := newInstalled(t, c.Client(t))
	door := rig.LANAddress + ":7443"
	command := i.Wetdock.With("serve", "--management-kubeconfig", c.Kubeconfig, "--listen", "0.0.0.0:7443", "--advertise", door)
	serve := command.Start(t)
	defer func() {
		must(t, syscall.Kill(serve.PID(), syscall.SIGTERM))
		assertEqual(t, "its exit code", serve.Wait(t), 0)
		if t.Failed() {
			t.Log(serve.Output())
		}
	}()
	eventually(t, func() error { return i.Wetdock.Try("cluster", "list").Err })
	defer c.Kubectl.Run(t, "delete", "clusters", "--all") // While the service still runs.
	i.Wetdock.Run(t, "cluster", "create", "afar")
	assertEqual(t, "its members", len(i.members(t, "afar")), 1)
	i.Cluster(t, "afar").Run(t, "create", "configmap", "kept")
	must(t, succeeded(i.Wetdock.Try("backup", "create", "afar", "--name", "home"), "is stored"))
	i.Wetdock.Run(t, "backup", "restore", "home", "--as", "twin")
	i.Cluster(t, "twin").Run(t, "get", "configmap/kept")
	i.Wetdock.Run(t, "cluster", "delete", "twin", "--yes")

	i.awaitReadyEverywhere(t, "True", "clusters")
	must(t, syscall.Kill(serve.PID(), syscall.SIGKILL))
	serve.Wait(t)
	t.Run("the edges withdraw Ready once it is killed", func(t *testing.T) { i.awaitReadyEverywhere(t, "Unknown", "clusters") })
	serve = command.Start(t)
	i.awaitReadyEverywhere(t, "True", "clusters")
}

// formerHost is a single host that has the front doors' address, and a place in the LAN, until leave is called.
func formerHost(t *testing.T, c *rig.HostCluster) (h *host, leave func()) {
	network := nstest.NewHost(t)
	network.Connect("wan", "198.51.100.202/30", c.Internet, "former", "198.51.100.201/30")
	network.Connect("lan0", "192.168.50.20/24", c.LAN, "former", "")
	c.LAN.Run("ip link set former master lan")
	network.Run("ip route add default via 198.51.100.201; ip address add %s/32 dev lo", rig.FrontDoorAddress)
	c.Internet.Run("ip route add %s/32 via 198.51.100.202", rig.FrontDoorAddress)
	return &host{Service: rig.New(t, "nsenter", "--net="+network.Path()), net: network, internet: c.Internet}, func() {
		network.Run("ip link del wan; ip link del lan0")
	}
}

func TestInstallationTakesOverASingleHost(t *testing.T) {
	c := emptyHostCluster(t)
	i := startInstallation(t, c)
	old, leave := formerHost(t, c)
	old.Wetdock.WithInput(clusterFile("far", "{nodes: 1, "+noMetricsServer+"}")).
		Run(t, "up", "-f", "-", "--listen", "0.0.0.0:7443", "--advertise", rig.FrontDoorEndpoint)
	old.Wetdock.Run(t, "pool", "create", "lan", "--range", rig.LANPool, "--default", "--grant", "*")
	old.Wetdock.Run(t, "project", "create", tenantProject, "--clusters", "2")
	userLaptop := old.addUser(t, "member", "member")
	userLaptop.wetdock.Run(t, "cluster", "create", "theirs")
	far := old.defaultNamespace(t, "far")
	ann := old.newOffice(t, 9).newComputer(t, "ann", "192.168.1.10")
	ann.join(t, old.Wetdock.Run(t, "node", "token", "far"))
	far.startPods(t, pod("web", "ann", helloImage))
	url := far.exposeWeb(t, "web")
	container := far.field(t, "pod/web", ".status.containerStatuses[0].containerID")
	far.kubectl.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=sesame")
	kubeconfig, key := old.Wetdock.Run(t, "cluster", "kubeconfig", "far"), old.WriteFile(t, old.Wetdock.Run(t, "backup", "key"))
	old.Wetdock.Run(t, "backup", "create", "far", "--name", "last")
	old.Wetdock.Run(t, "backup", "create", "theirs", "--project", tenantProject)
	old.Wetdock.Run(t, "backup", "create", "--management")
	old.Wetdock.Run(t, "down")

	move := old.Wetdock.With("backup", "move", old.Home.Backups(), "--key", key, "--management-kubeconfig", c.Kubeconfig)
	assertFails(t, move.Try(), "--yes")
	t.Cleanup(func() {
		c.Kubectl.Run(t, "delete", "clusters", "--all", "-A")
	})
	moved := move.Try("--yes")
	must(t, succeeded(moved, "has moved"))
	assertMatches(t, moved.Stderr, "cluster far loses its 1 local machine")
	assertFails(t, move.Try("--yes"), "has the cluster", "new installation")
	leave()

	i.Wetdock.Run(t, "login", "--management-kubeconfig", c.Kubeconfig)
	o := &joinedCluster{url: url, cluster: &cluster{host: i.host, name: "far", namespace: "default", management: i.Management(t),
		kubectl: i.KubectlWith(t, kubeconfig)}}
	o.awaitOperationSuccess(t, v1.OperationRestore)
	i.awaitReady(t, "far")
	o.awaitWorking(t)
	assertEqual(t, "the joined machine's container", o.field(t, "pod/web", ".status.containerStatuses[0].containerID"), container)
	assertEqual(t, "the Secret", o.kubectl.Run(t, "get", "secret/kept", "-o", "go-template={{base64decode .data.word}}"), "sesame")
	assertEqual(t, "the nodes", o.kubectl.Run(t, "get", "nodes", "-o", "name"), "node/ann")
	eventually(t, func() error { return succeeded(userLaptop.kubectl.Try("auth", "whoami"), `Username +member\n`) })
	must(t, succeeded(userLaptop.wetdock.Try("cluster", "list"), "theirs"))
}
