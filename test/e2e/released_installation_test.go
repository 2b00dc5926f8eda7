//go:build e2e && linux

package e2e

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/test/rig"
)

// releasedInstallation is one that a released wetdock has made, with the cluster kept. That has the joined machine ann,
// which runs the pod web behind a load balancer, and the pod ann with a volume.
type releasedInstallation struct {
	*installed
	kept   *outpost
	today  rig.Tool
	person laptop // signed in with the released wetdock
}

func TestReleasedInstallation(t *testing.T) { forEachRelease(t, upgradeInstallation) }

func upgradeInstallation(t *testing.T, build string) {
	r := newReleasedInstallation(t, build)
	o := r.kept
	containers, member, inCluster := o.allContainers(t), r.members(t, o.name)[0], objectsOf(t, o.kubectl)
	const eachUID = "jsonpath={.items[*].metadata.uid}"
	records := r.hostCluster.Kubectl.With("get", "projects,addresspools,firewallrules,clusters,machines,loadbalancers", "-A", "-o", eachUID)
	before := records.Run(t)

	r.upgrade(t)

	t.Run("every object survives", func(t *testing.T) {
		survive(t, inCluster, objectsOf(t, o.kubectl))
		same(t, "wetdock's objects", records.Run(t), before)
	})
	t.Run("the load balancer, the volume and a sign-in work", func(t *testing.T) {
		o.works(t)
		must(t, printed(o.exec("ann", "cat /ann/note"), "^written by ann\n$"))
		must(t, printed(r.person.wetdock.Try("project", "list"), tenantProject))
	})
	t.Run("new defaults", func(t *testing.T) {
		eventually(t, func() error { return printed(r.Wetdock.Try("volume", "list"), "kept +ann +default/ann +Delete +Bound") })
		o.awaitDailyBackup(t)
		must(t, printed(r.Wetdock.Try("backup", "create", "--management"), "is stored"))
		same(t, "the project's quota", rig.Get[v1.Project](t, o.management, "get", "project", tenantProject).Spec.Quota, v1.Quota{})
	})
	t.Run("no pod has restarted", func(t *testing.T) {
		same(t, "the containers", o.allContainers(t), containers)
		now := r.members(t, o.name)[0]
		same(t, "the control plane's container", now.Status.ContainerStatuses[0].ContainerID, member.Status.ContainerStatuses[0].ContainerID)
	})
	t.Run("a released backup restores", func(t *testing.T) {
		o.spoil(t)
		r.Wetdock.Run(t, "backup", "restore", "released", "--yes")
		same(t, "the Secret", o.kubectl.Run(t, "get", "secret/password", "-o", "go-template={{base64decode .data.word}}"), "sesame")
		refused(t, o.kubectl.Try("get", "namespace/later"), "not found")
		o.works(t)
	})
	t.Run("the cluster stops and starts", func(t *testing.T) {
		r.Wetdock.Run(t, "cluster", "stop", o.name)
		must(t, printed(r.Wetdock.Try("backup", "create", o.name), "is stored"))
		r.awaitPods(t, 0)
		r.Wetdock.Run(t, "cluster", "start", o.name)
		o.kubectl.Run(t, "get", "boat/ark")
		o.works(t)
	})
}

func newReleasedInstallation(t *testing.T, build string) *releasedInstallation {
	c := rig.NewHostCluster(t)
	c.LoadImages(t)
	for _, archive := range glob(build + "/images/*.tar") {
		c.Load(t, archive)
	}
	client := c.Client(t)
	r := &releasedInstallation{today: client.Wetdock}
	client.Wetdock = client.Env.With(build + "/bin/wetdock")
	client.Apply(t)
	client.SignIn(t)
	r.installed = operate(t, client)

	r.Wetdock.Run(t, "cluster", "create", "kept")
	o := &outpost{cluster: r.view(t, "kept"), computer: r.newOffice(t, 9).newComputer(t, "ann", "192.168.1.10")}
	r.kept = o
	o.management.Run(t, "patch", "cluster", o.name, "--type=merge", "-p", "spec: {joinedNodes: 1, "+lean+"}")
	rig.Tool{}.Run(t, "cp", build+"/bin/wetdock", o.computer.files)
	o.computer.launch(t, "exec /test/wetdock node join "+r.Wetdock.Run(t, "node", "token", o.name)+" --foreground")
	r.awaitReady(t, o.name)
	r.loadBusybox(t, o.name)
	o.fill(t)
	o.start(t, pod("web", "ann", helloImage), o.podWithVolume(t, "ann", "ann"))
	o.url = o.publish(t, "web")
	o.works(t)

	r.Wetdock.Run(t, "project", "create", tenantProject)
	r.Wetdock.Run(t, "project", "grant", tenantProject, "alice", "--role", "member")
	r.Wetdock.Run(t, "firewall", "deny", "--name", "no-databases", "--port", "5432")
	r.person = r.admitWith(t, build, "alice")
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
