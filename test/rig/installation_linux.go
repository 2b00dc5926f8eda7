package rig

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// FrontDoorEndpoint is the address and port of an installation's front doors.
const FrontDoorEndpoint = FrontDoorAddress + ":7443"

// Installation is a service that runs on a host cluster. Its tools are the operator's, in the LAN.
type Installation struct {
	*Service
	Host *HostCluster
}

// Client prepares the operator's tools for an installation that does not exist yet.
func (c *HostCluster) Client(t testing.TB) *Installation {
	t.Helper()
	i := &Installation{New(t, "nsenter", "--net="+c.LAN.Path()), c}
	i.hosted = c
	return i
}

// Install applies what wetdock install prints with these flags, and signs the operator in. The installation lasts as
// long as the host cluster.
func (c *HostCluster) Install(t testing.TB, flags ...string) *Installation {
	t.Helper()
	i := c.Client(t)
	i.Apply(t, flags...)
	i.SignIn(t)
	return i
}

// Apply installs or upgrades, with the manifests that the operator's wetdock prints for these flags.
func (i *Installation) Apply(t testing.TB, flags ...string) {
	t.Helper()
	manifests := i.Wetdock.With("install", "--advertise", FrontDoorEndpoint).Run(t, flags...)
	i.Host.Kubectl.WithInput(manifests).Run(t, "apply", "--server-side", "-f", "-")
}

// SignIn waits for the service, and makes the LAN's pool the default.
func (i *Installation) SignIn(t testing.TB) {
	t.Helper()
	nstest.Eventually(t, Timeout, func() error {
		return i.Wetdock.Try("login", "--management-kubeconfig", i.Host.Kubeconfig).Err
	})
	nstest.Eventually(t, Timeout, func() error { return i.Wetdock.Try("pool", "list").Err })
	i.Wetdock.Run(t, "pool", "create", "lan", "--range", LANPool, "--default", "--grant", "*")
}

// Pods lists the pods of a component, such as installation.Member, that also have the given labels.
func (c *HostCluster) Pods(t testing.TB, component string, labels ...string) []corev1.Pod {
	t.Helper()
	selector := strings.Join(append(labels, installation.ComponentLabel+"="+component), ",")
	return Get[corev1.PodList](t, c.Kubectl, "get", "pods", "-A", "-l", selector).Items
}

// Describe lists what runs in the host cluster, with the last log lines of the installation's pods.
func (c *HostCluster) Describe() string {
	var b strings.Builder
	kubectl := c.Kubectl.With("--request-timeout=10s")
	for _, kinds := range []string{"nodes,pods,persistentvolumeclaims", "clusters,machines"} {
		r := kubectl.Try("get", kinds, "-A", "-o", "wide")
		b.WriteString(r.Stdout + r.Stderr)
	}
	var pods corev1.PodList
	_ = kubectl.Decode(&pods, "get", "pods", "-A", "-l", installation.NameLabel+"="+installation.Name) // The kubectl get above has already shown any error.
	for _, p := range pods.Items {
		fmt.Fprintf(&b, "--- %s/%s\n", p.Namespace, p.Name)
		for line := range strings.Lines(kubectl.Try("logs", "-n", p.Namespace, p.Name, "--tail=15").Stdout) {
			fmt.Fprintf(&b, "%.400s\n", strings.TrimSpace(line))
		}
	}
	return b.String()
}
