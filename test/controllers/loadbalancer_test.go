package controllers

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/exposure"
)

// expose creates a Service of the type LoadBalancer.
func (c *testCluster) expose(name string, annotations map[string]string) *corev1.Service {
	s := &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}}}
	s.Annotations = annotations
	must(c.t, c.inside.Create(c.t.Context(), s))
	return s
}

// awaitService reads s anew.
func (c *testCluster) awaitService(s *corev1.Service, status metav1.ConditionStatus, text string) {
	c.t.Helper()
	eventually(c.t, func() error {
		must(c.t, c.inside.Get(c.t.Context(), client.ObjectKeyFromObject(s), s))
		return hasCondition(s.Status.Conditions, 0, v1.ConditionLoadBalancerReady, status, text)
	})
}

func (c *testCluster) awaitAddress(s *corev1.Service) string {
	c.t.Helper()
	c.awaitService(s, metav1.ConditionTrue, "")
	return s.Status.LoadBalancer.Ingress[0].IP
}

func TestAServiceHasItsAddressExactlyWhileThatWorks(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})

	web := c.expose("web", nil)
	address := c.awaitAddress(web)
	router, running := c.host.Router(c.id)
	if open := c.host.Open(); len(open) != 1 || open[0].Address.String() != address {
		t.Fatalf("the Service has %s, and the edge opens %+v", address, open)
	}
	if !running || len(router.Nodes) != 1 || len(router.Services) != 1 || router.Services[0].Virtual != c.host.Open()[0].Virtual {
		t.Errorf("the router has %+v and %+v", router.Nodes, router.Services)
	}

	must(t, c.inside.Delete(t.Context(), web))
	awaitDeleted(t, c.inside, web)
	if router, _ := c.host.Router(c.id); len(c.host.Open())+len(router.Services) > 0 {
		t.Errorf("the Service is gone, and the edge opens %+v", c.host.Open())
	}
}

func TestAnUnclearExposureOpensNothing(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})

	web := c.expose("web", map[string]string{exposure.Annotation: "privat"})
	c.awaitService(web, metav1.ConditionFalse, "InvalidAnnotation")
	if len(c.host.Open())+len(web.Status.LoadBalancer.Ingress) > 0 {
		t.Fatalf("the edge opens %+v", c.host.Open())
	}

	web.Annotations[exposure.Annotation] = "internal"
	must(t, c.inside.Update(t.Context(), web))
	c.awaitService(web, metav1.ConditionTrue, "internal load balancer")
	if open := c.host.Open(); len(open) != 1 || !open[0].Internal {
		t.Errorf("the edge opens %+v", open)
	}
}

func TestNoAddressIsPublishedWhileTheEdgeFails(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	c.host.BreakEdge(errors.New("nft is missing"))

	web := c.expose("web", nil)
	c.awaitService(web, metav1.ConditionFalse, "nft is missing")
	if ingress := web.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		t.Errorf("it publishes %+v", ingress)
	}

	c.host.BreakEdge(nil)
	c.awaitAddress(web)
}

func TestAFirewallRuleNarrowsAnOpenLoadBalancer(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	c.awaitAddress(c.expose("web", nil))

	rule := v1.FirewallRuleSpec{Action: v1.Allow, Sources: []string{"192.0.2.0/24"}}
	must(t, c.api.Create(t.Context(), &v1.FirewallRule{ObjectMeta: named("office"), Spec: rule}))
	eventually(t, func() error {
		sources := fmt.Sprint(c.host.Open()[0].Ports[0].Sources)
		return expect(sources == "[192.0.2.0-192.0.2.255]", "it admits %s", sources)
	})
}

func TestTheRouterDrainsACordonedNode(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	c.awaitAddress(c.expose("web", nil))

	must(t, c.inside.Patch(t.Context(), c.node("dev-1"), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`))))
	eventually(t, func() error {
		router, _ := c.host.Router(c.id)
		return expect(router.Nodes[0].Draining, "the router has %+v", router.Nodes)
	})
}

func TestAServiceDeletedWhileTheServiceIsDownIsClosedAfterwards(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	kept, gone := c.expose("kept", nil), c.expose("gone", nil)
	address := c.awaitAddress(kept)
	c.awaitAddress(gone)

	c.stopService()
	gone.Finalizers = nil
	must(t, errors.Join(c.inside.Update(t.Context(), gone), c.inside.Delete(t.Context(), gone)))
	c.startService()
	eventually(t, func() error {
		open := c.host.Open()
		return expect(len(open) == 1 && open[0].Address.String() == address, "want only %s, and the edge opens %+v", address, open)
	})
}
