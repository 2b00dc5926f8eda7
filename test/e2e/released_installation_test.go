//go:build e2e && linux

package e2e

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/test/rig"
)

// releasedInstallation is an installation that a released wetdock has created, with the cluster "kept". That cluster
// has the joined machine ann, which runs the pod "web" behind a load balancer, and the pod "ann" with a volume.
type releasedInstallation struct {
	*installed
	kept       *joinedCluster
	today      rig.Tool
	userLaptop laptop // signed in with the released wetdock
}

func TestReleasedInstallation(t *testing.T) { forEachRelease(t, upgradeInstallation) }

func upgradeInstallation(t *testing.T, build string) {
	r := newReleasedInstallation(t, build)
	o := r.kept
	containers, member, inCluster := o.allContainers(t), r.members(t, o.name)[0], objectsOf(t, o.kubectl)
	const eachUID = "jsonpath={.items[*].metadata.uid}"
	listUIDs := r.hostCluster.Kubectl.With("get", "projects,addresspools,firewallrules,clusters,machines,loadbalancers", "-A", "-o", eachUID)
	before := listUIDs.Run(t)

	r.upgrade(t)

	t.Run("every object survives", func(t *testing.T) {
		assertObjectsSurvive(t, inCluster, objectsOf(t, o.kubectl))
		assertEqual(t, "wetdock's objects", listUIDs.Run(t), before)
	})
	t.Run("the load balancer, the volume and a sign-in work", func(t *testing.T) {
		o.awaitWorking(t)
		must(t, succeeded(o.exec("ann", "cat /ann/note"), "^written by ann\n$"))
		must(t, succeeded(r.userLaptop.wetdock.Try("project", "list"), tenantProject))
	})
	t.Run("new defaults", func(t *testing.T) {
		eventually(t, func() error {
			return succeeded(r.Wetdock.Try("volume", "list"), "kept +ann +default/ann +Delete +Bound")
		})
		o.awaitDailyBackup(t)
		must(t, succeeded(r.Wetdock.Try("backup", "create", "--management"), "is stored"))
		assertEqual(t, "the project's quota", rig.Get[v1.Project](t, o.management, "get", "project", tenantProject).Spec.Quota, v1.Quota{})
	})
	t.Run("no pod has restarted", func(t *testing.T) {
		assertEqual(t, "the containers", o.allContainers(t), containers)
		now := r.members(t, o.name)[0]
		assertEqual(t, "the control plane's container", now.Status.ContainerStatuses[0].ContainerID,
			member.Status.ContainerStatuses[0].ContainerID)
	})
	t.Run("a released backup restores", func(t *testing.T) {
		o.changeSampleObjects(t)
		r.Wetdock.Run(t, "backup", "restore", "released", "--yes")
		assertEqual(t, "the Secret", o.kubectl.Run(t, "get", "secret/password", "-o", "go-template={{base64decode .data.word}}"), "sesame")
		assertFails(t, o.kubectl.Try("get", "namespace/later"), "not found")
		o.awaitWorking(t)
	})
	t.Run("the cluster stops and starts", func(t *testing.T) {
		r.Wetdock.Run(t, "cluster", "stop", o.name)
		must(t, succeeded(r.Wetdock.Try("backup", "create", o.name), "is stored"))
		r.awaitPods(t, 0)
		r.Wetdock.Run(t, "cluster", "start", o.name)
		o.kubectl.Run(t, "get", "boat/ark")
		o.awaitWorking(t)
	})
}

func newReleasedInstallation(t *testing.T, build string) *releasedInstallation {
	c := rig.NewHostCluster(t)
	c.LoadImages(t)
	for _, archive := range glob(build + "/images/*.tar") {
		c.LoadArchive(t, archive)
	}
	client := c.Client(t)
	r := &releasedInstallation{today: client.Wetdock}
	client.Wetdock = client.Env.With(build + "/bin/wetdock")
	client.Apply(t)
	client.SignIn(t)
	r.installed = newInstalled(t, client)

	r.Wetdock.Run(t, "cluster", "create", "kept")
	o := &joinedCluster{cluster: r.defaultNamespace(t, "kept"), computer: r.newOffice(t, 9).newComputer(t, "ann", "192.168.1.10")}
	r.kept = o
	o.management.Run(t, "patch", "cluster", o.name, "--type=merge", "-p", "spec: {joinedNodes: 1, "+noMetricsServer+"}")
	rig.Tool{}.Run(t, "cp", build+"/bin/wetdock", o.computer.files)
	o.computer.launch(t, "exec /test/wetdock node join "+r.Wetdock.Run(t, "node", "token", o.name)+" --foreground")
	r.awaitReady(t, o.name)
	r.loadBusybox(t, o.name)
	o.createSampleObjects(t)
	o.startPods(t, pod("web", "ann", helloImage), o.podWithVolume(t, "ann", "ann"))
	o.url = o.exposeWeb(t, "web")
	o.awaitWorking(t)

	r.Wetdock.Run(t, "project", "create", tenantProject)
	r.Wetdock.Run(t, "project", "grant", tenantProject, "alice", "--role", "member")
	r.Wetdock.Run(t, "firewall", "deny", "--name", "no-databases", "--port", "5432")
	r.userLaptop = r.signInWithRelease(t, build, "alice")
	r.Wetdock.Run(t, "backup", "create", o.name, "--name", "released")
	return r
}

// upgrade applies today's manifests, and waits until every part that is replaced runs today's wetdock.
func (r *releasedInstallation) upgrade(t *testing.T) {
	r.Wetdock = r.today
	(&rig.Installation{Service: r.Service, Host: r.hostCluster}).Apply(t)
	for _, namespace := range []string{installation.Namespace, installation.EdgeNamespace} {
		r.hostCluster.Kubectl.Run(t, "rollout", "status", "deployments,statefulsets,daemonsets", "-n", namespace, "--timeout=3m")
	}
	r.awaitPods(t, 1)
	awaitTodaysAgent(t, r.kept.computer.pid)
	r.awaitReady(t, r.kept.name)
}
