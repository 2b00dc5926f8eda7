//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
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
	assertEqual(t, "add-ons without the label",
		system.Run(t, "get", "deployments,daemonsets,services,storageclasses", "-l", unlabelled, "-o", "name"), "")
	// The tunnel is no pod.
	assertEqual(t, "workloads", strings.Fields(system.Run(t, "get", "deployments,daemonsets", "-o", "name")),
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
	c.startPods(t, pod("client", "", busyboxImage))
	c.fetch(t, "client", webURL, "The internet sees")
	c.awaitReady(t, "dev")
}

// Each of these minors stores a Service's address allocation differently.
func TestDNSGetsItsAddressAfterAnInterruptedApply(t *testing.T) {
	for _, minor := range []string{"1.32", "1.33", "1.34"} {
		t.Run(minor, func(t *testing.T) {
			h := dev(t)
			h.deleteAfter(t, "leak")
			c := h.applyCluster(t, "leak", `{version: "`+minor+`", nodes: 1}`)
			system := c.kubectl.With("--namespace=kube-system")
			address := system.Run(t, "get", "service/kube-dns", "-o", "jsonpath={.spec.clusterIP}")
			turnDNS := func(on bool) {
				c.management.Run(t, "patch", "cluster/leak", "--type=merge", "-p", fmt.Sprintf("spec: {addons: {dns: {enabled: %t}}}", on))
			}
			turnDNSOff := func() {
				turnDNS(false)
				c.awaitReady(t, "leak")
				eventually(t, func() error { return failed(system.Try("get", "service/kube-dns"), "NotFound") })
			}
			service := func(name string, labels map[string]string) rig.Result {
				manifest, err := json.Marshal(corev1.Service{
					TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
					Spec: corev1.ServiceSpec{ClusterIP: address, Ports: []corev1.ServicePort{{Port: 53}}},
				})
				must(t, err)
				return system.WithInput(string(manifest)).Try("apply", "--server-side", "--validate=false", "-f", "-")
			}

			// A Service that is too large for etcd fails between the two writes (the address and the Service), as it
			// does when its client dies.
			turnDNSOff()
			padding := map[string]string{}
			for i := range 5000 {
				padding[fmt.Sprintf("%s.test/%d", strings.Repeat("x", 200), i)] = ""
			}
			must(t, failed(service("kube-dns", padding), "too large|larger than max"))
			must(t, failed(service("kube-dns", nil), "already allocated"))
			turnDNS(true)
			c.awaitReady(t, "leak")
			assertEqual(t, "the address", system.Run(t, "get", "service/kube-dns", "-o", "jsonpath={.spec.clusterIP}"), address)
			assertEqual(t, "what upstream's repair has done",
				system.Run(t, "get", "events", "-A", "--field-selector=type=Warning,involvedObject.kind=IPAddress", "-o", "name"), "")

			turnDNSOff()
			eventually(t, func() error { return service("own-dns", nil).Err })
			turnDNS(true)
			eventually(t, func() error {
				return succeeded(c.Wetdock.Try("cluster", "status", "leak"), "kube-system/own-dns has the DNS address "+address)
			})
			must(t, failed(service("second", nil), "already allocated"))
		})
	}
}
