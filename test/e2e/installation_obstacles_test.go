//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// awaitReadyMessage waits until the message of a cluster's Ready condition matches the patterns, and returns the reason.
func (i *installed) awaitReadyMessage(t *testing.T, name string, patterns ...string) (reason string) {
	t.Helper()
	nstest.Eventually(t, rig.Timeout, func() error {
		var c v1.Cluster
		if err := i.hostCluster.Kubectl.Decode(&c, "get", "cluster", name); err != nil {
			return err
		}
		ready := meta.FindStatusCondition(c.Status.Conditions, v1.ConditionReady)
		if ready == nil {
			return fmt.Errorf("cluster %s has no status", name)
		}
		reason = ready.Reason
		if matches(ready.Message, patterns...) == nil {
			t.Logf("%s: %s", reason, ready.Message)
		}
		return matches(ready.Message, patterns...)
	})
	return reason
}

// assertDoctorFinds checks that wetdock doctor, run on the host cluster, reports this code for the plane.
func (i *installed) assertDoctorFinds(t *testing.T, name, code string) {
	t.Helper()
	doctor := i.Wetdock.WithEnv("KUBECONFIG="+i.hostCluster.Kubeconfig).
		With("doctor", "-o", "json", "-n", installation.PlaneNamespace(i.status(t, name).Status.ID))
	assertMatches(t, doctor.Try().Stdout, `"code": *"`+code+`"`)
}

func TestInstallationNamesWhatHoldsAPlaneUp(t *testing.T) {
	i := sharedInstallation(t)
	kubectl := i.hostCluster.Kubectl
	// broken creates a cluster while something is wrong, and checks that the cluster comes up by itself after the fix.
	broken := func(name string, breakArgs, fixArgs []string, check func(*testing.T), flags ...string) {
		t.Run(name, func(t *testing.T) {
			kubectl.Run(t, breakArgs...)
			func() {
				defer kubectl.Run(t, fixArgs...)
				i.awaitPods(t, 0)
				i.createCluster(t, "held", append(flags, "--no-wait")...)
				check(t)
			}()
			i.awaitReady(t, "held")
		})
	}
	class := func(isDefault string) []string {
		return []string{"annotate", "--overwrite", "storageclass/local", "storageclass.kubernetes.io/is-default-class=" + isDefault}
	}
	broken("no default StorageClass", class("false"), class("true"), func(t *testing.T) {
		i.assertDoctorFinds(t, "held",
			i.awaitReadyMessage(t, "held", "in the host cluster", "names no StorageClass, and the cluster has no default"))
	})
	rule := func(resource string) []string {
		return []string{"patch", "clusterrole/wetdock-plane-keeper", "--type=json", "-p",
			`[{"op": "replace", "path": "/rules/0/resources/0", "value": "` + resource + `"}]`}
	}
	broken("a missing right", rule("configmaps"), rule("secrets"), func(t *testing.T) {
		assertEqual(t, "the reason", i.awaitReadyMessage(t, "held", `cannot list resource "secrets"`, "manifests again"), "MissingRights")
	})
	image := func(ref string) []string {
		return []string{"patch", "-n", installation.Namespace, "deployment/wetdock-service", "--type=json", "--field-manager=kubectl", "-p",
			`[{"op": "replace", "path": "/spec/template/spec/containers/0/args/3", "value": "` + ref + `"}]`}
	}
	broken("an image that cannot be had", image("wetdock.local/absent:1"), image(i.leader(t).Spec.Containers[0].Image), func(t *testing.T) {
		i.assertDoctorFinds(t, "held", i.awaitReadyMessage(t, "held", "in the host cluster", "wetdock.local/absent:1"))
	})
	broken("too few nodes", []string{"cordon", rig.HostNodes[2]}, []string{"uncordon", rig.HostNodes[2]}, func(t *testing.T) {
		assertEqual(t, "the reason", i.awaitReadyMessage(t, "held", "1 of 3 replicas serve", "in the host cluster", "no node satisfies"),
			string(v1.ReasonDegraded))
		i.Cluster(t, "held").Run(t, "create", "configmap", "served-by-one")
	}, "--replicas", "3")

	i.createCluster(t, "held")
	plane := kubectl.With("-n", installation.PlaneNamespace(i.status(t, "held").Status.ID))
	t.Run("a full quota", func(t *testing.T) {
		i.Wetdock.Run(t, "cluster", "stop", "held")
		plane.Run(t, "create", "quota", "tight", "--hard=pods=0")
		assertFails(t, i.Wetdock.Try("cluster", "start", "held"), "ResourceQuota tight")
		i.awaitReadyMessage(t, "held", "in the host cluster", "ResourceQuota tight")
		i.assertDoctorFinds(t, "held", "QuotaRefuses")
		plane.Run(t, "delete", "quota", "tight")
		i.awaitReady(t, "held")
	})
	t.Run("walls that do not hold", func(t *testing.T) {
		assertEqual(t, "the warnings", i.status(t, "held").Status.Warnings, nil)
		plane.WithInput("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {podSelector: {}, policyTypes: [Egress], egress: [{}]}}").
			Run(t, "create", "-f", "-")
		nstest.Eventually(t, rig.Timeout, func() error {
			return matches(strings.Join(i.status(t, "held").Status.Warnings, "\n"), "does not enforce NetworkPolicy on host-")
		})
		must(t, succeeded(i.Wetdock.Try("cluster", "status", "held"), "does not enforce NetworkPolicy"))
	})
	t.Run("a lone member's volume is lost", func(t *testing.T) {
		i.Cluster(t, "held").Run(t, "create", "configmap", "saved")
		i.Wetdock.Run(t, "backup", "create", "held", "--name", "saved")
		defer i.Wetdock.Run(t, "backup", "delete", "saved", "--yes")
		plane.Run(t, "delete", "pvc/member-0", "pod/member-0-0", "--wait=false")
		assertEqual(t, "the reason", i.awaitReadyMessage(t, "held", "wetdock backup restore"), "DataLost")
		i.Wetdock.Run(t, "backup", "restore", "saved", "--yes")
		i.Cluster(t, "held").Run(t, "get", "configmap/saved")
	})
}
