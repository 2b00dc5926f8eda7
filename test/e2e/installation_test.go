//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// installed is a service on a host cluster. As a host, it is the operator's computer in the LAN.
type installed struct {
	*host
	hostCluster  *rig.HostCluster
	outerCluster *cluster // the host cluster, as the outer service sees it
}

// sharedHosting is what the tests of make test-ha share.
var sharedHosting struct {
	cluster   *rig.HostCluster
	installed *installed // nil if there is none
}

func newHostCluster(t testing.TB) *rig.HostCluster {
	t.Helper()
	c := rig.NewHostCluster(t)
	c.LoadImages(t)
	c.LoadArchive(t, rig.Archive(t, busyboxImage, rig.Busybox(t, "busybox")))
	return c
}

func startInstallation(t testing.TB, c *rig.HostCluster, flags ...string) *installed {
	t.Helper()
	return newInstalled(t, c.Install(t, flags...))
}

func newInstalled(t testing.TB, i *rig.Installation) *installed {
	t.Helper()
	c := i.Host
	outer := &host{Service: c.Outer, net: c.Net, internet: c.Internet}
	return &installed{&host{Service: i.Service, net: c.LAN, internet: c.Internet}, c, outer.defaultNamespace(t, rig.HostClusterName)}
}

func sharedHostCluster(t *testing.T) *rig.HostCluster {
	t.Helper()
	longTest(t, "test-ha")
	shared.owner.TB = t
	if sharedHosting.cluster == nil {
		sharedHosting.cluster = newHostCluster(&shared.owner)
	}
	return sharedHosting.cluster
}

// sharedInstallation must be left as it was found.
func sharedInstallation(t *testing.T) *installed {
	t.Helper()
	c := sharedHostCluster(t)
	if sharedHosting.installed == nil {
		sharedHosting.installed = startInstallation(&shared.owner, c, "--replace-after", "20s")
	}
	return sharedHosting.installed
}

// emptyHostCluster returns the shared host cluster with nothing installed. What the test installs is removed when it ends.
func emptyHostCluster(t *testing.T) *rig.HostCluster {
	t.Helper()
	c := sharedHostCluster(t)
	uninstall := func() {
		if c.Kubectl.Try("get", "namespace", installation.Namespace).Err == nil {
			c.Outer.Wetdock.Run(t, "uninstall", "--management-kubeconfig", c.Kubeconfig, "--yes")
		}
		sharedHosting.installed = nil
	}
	uninstall()
	t.Cleanup(uninstall)
	return c
}

// members lists the pods of a cluster's plane.
func (i *installed) members(t testing.TB, name string) []corev1.Pod {
	t.Helper()
	return i.hostCluster.Pods(t, installation.Member, installation.PlaneLabel+"="+i.status(t, name).Status.ID)
}

// leader is the pod of the service that holds the Lease.
func (i *installed) leader(t testing.TB) (pod corev1.Pod) {
	t.Helper()
	system := i.hostCluster.Kubectl.With("-n", installation.Namespace)
	eventually(t, func() error {
		name, _, _ := strings.Cut(system.Run(t, "get", "lease", installation.Lease, "-o", "jsonpath={.spec.holderIdentity}"), "_")
		return system.Decode(&pod, "get", "pod/"+name)
	})
	return pod
}

// checkRollouts fails while a Deployment of the installation has pods left to replace.
func (i *installed) checkRollouts() error {
	var deployments appsv1.DeploymentList
	if err := i.hostCluster.Kubectl.Decode(&deployments, "get", "deployments", "-n", installation.Namespace); err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if want := *d.Spec.Replicas; d.Status.ObservedGeneration != d.Generation || d.Status.UpdatedReplicas != want ||
			d.Status.Replicas != want {
			return fmt.Errorf("the Deployment %s is rolling out: %d of its %d pods are up to date", d.Name, d.Status.UpdatedReplicas,
				d.Status.Replicas)
		}
	}
	return nil
}

// awaitPods waits until every pod of the installation is up to date and Ready, the given number of them are members,
// and the service responds.
func (i *installed) awaitPods(t testing.TB, members int) {
	t.Helper()
	nstest.Eventually(t, rig.Timeout, func() error {
		// This comes first, since all pods are also Ready before a rollout begins and between its steps, while an old one still leads.
		if err := i.checkRollouts(); err != nil {
			return err
		}
		var pods corev1.PodList
		if err := i.hostCluster.Kubectl.Decode(&pods, "get", "pods", "-A", "-l", installation.NameLabel+"="+installation.Name); err != nil {
			return err
		}
		found := 0
		for _, p := range pods.Items {
			if !installation.IsReady(&p) {
				return fmt.Errorf("the pod %s/%s is not Ready", p.Namespace, p.Name)
			}
			if p.Labels[installation.ComponentLabel] == installation.Member {
				found++
			}
		}
		if found != members {
			return fmt.Errorf("%d members run, want %d", found, members)
		}
		return i.Wetdock.Try("gc", "--dry-run").Err
	})
}
