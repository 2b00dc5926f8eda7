//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/test/rig"
)

const managedByWetdock = "app.kubernetes.io/managed-by=wetdock"

var addonObjects = []string{
	"deployment/coredns", "service/kube-dns", "storageclass/local", "deployment/metrics-server", "apiservice/v1beta1.metrics.k8s.io",
}

func TestAddonsExplainThemselves(t *testing.T) {
	system := sharedHost(t).Cluster(t, "dev").With("--namespace=kube-system")
	eventually(t, func() error { return system.With("get").Try(addonObjects...).Err })

	kinds := "deployments,daemonsets,services,configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,storageclasses,apiservices"
	for _, o := range rig.Get[metav1.PartialObjectMetadataList](t, system, "get", kinds, "-l", managedByWetdock).Items {
		if len(strings.Fields(o.Annotations["kubernetes.io/description"])) < 10 {
			t.Errorf("%s %s has the description %q", o.Kind, o.Name, o.Annotations["kubernetes.io/description"])
		}
	}
	unlabelled := strings.Replace(managedByWetdock, "=", "!=", 1)
	same(t, "add-ons without the label", system.Run(t, "get", "deployments,daemonsets,services,storageclasses", "-l", unlabelled, "-o", "name"), "")
	// The tunnel is no pod.
	same(t, "workloads", strings.Fields(system.Run(t, "get", "deployments,daemonsets", "-o", "name")),
		[]string{"deployment.apps/coredns", "deployment.apps/metrics-server"})
}

func TestAddonsComeBackWhenDeleted(t *testing.T) {
	longTest(t, "test-slow")
	c := dev(t)
	system := c.kubectl.With("--namespace=kube-system")
	eventually(t, func() error { return system.With("get").Try(addonObjects...).Err })
	system.With("delete", "--wait=false").Run(t, addonObjects...)
	eventually(t, func() error { return system.With("get").Try(addonObjects...).Err })
	system.Run(t, "wait", "deployments", "--all", "--for=condition=Available", "--timeout=120s")
	c.start(t, pod("client", "", busyboxImage))
	c.fetch(t, "client", webURL, "The internet sees")
	c.awaitReady(t, "dev")
}
