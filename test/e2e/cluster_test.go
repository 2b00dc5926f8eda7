//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/test/rig"
)

// cluster is one test's handle on a namespace of a cluster.
type cluster struct {
	*host
	name, namespace string
	kubectl         rig.Tool // in the namespace
	management      rig.Tool
}

func (h *host) newNamespace(t testing.TB, name string) *cluster {
	t.Helper()
	c := &cluster{host: h, name: name, namespace: "test-" + randomid.New(), management: h.Management(t)}
	c.kubectl = h.Cluster(t, name).With("--namespace", c.namespace)
	c.kubectl.Run(t, "create", "namespace", c.namespace)
	t.Cleanup(func() {
		// The test may have deleted or stopped the cluster.
		kubectl := c.kubectl.With("--request-timeout=10s")
		if t.Failed() {
			t.Log(kubectl.Try("get", "nodes,pods", "-A", "-o", "wide").Stdout, kubectl.Try("events").Stdout)
		}
		kubectl.Try("delete", "namespace", c.namespace, "--wait=false")
	})
	eventually(t, func() error { return c.kubectl.Try("get", "serviceaccount/default", "configmap/kube-root-ca.crt").Err })
	return c
}

// createCluster creates another cluster, which is deleted when the test ends.
func (h *host) createCluster(t testing.TB, name string, flags ...string) {
	t.Helper()
	h.deleteAfter(t, name)
	h.Wetdock.With("cluster", "create", name).Run(t, flags...)
}

func (h *host) deleteAfter(t testing.TB, name string) {
	t.Helper()
	management := h.Management(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.Describe())
		}
		management.Run(t, "delete", "cluster", name, "--ignore-not-found")
	})
}

func (h *host) status(t testing.TB, name string) v1.Cluster {
	t.Helper()
	return rig.Get[v1.Cluster](t, h.Wetdock, "cluster", "status", name)
}

// awaitReady waits until the cluster is Ready on its present spec.
func (h *host) awaitReady(t testing.TB, name string) {
	t.Helper()
	management := h.Management(t)
	eventually(t, func() error {
		var c v1.Cluster
		if err := management.Decode(&c, "get", "cluster", name); err != nil {
			return err
		}
		if c.Status.ObservedGeneration != c.Generation {
			return fmt.Errorf("cluster %s has seen generation %d of %d", name, c.Status.ObservedGeneration, c.Generation)
		}
		return hasCondition(c.Status.Conditions, v1.ConditionReady, metav1.ConditionTrue)
	})
}

func hasCondition(conditions []metav1.Condition, kind string, want metav1.ConditionStatus, patterns ...string) error {
	if !meta.IsStatusConditionPresentAndEqual(conditions, kind, want) {
		return fmt.Errorf("want %s=%s in %+v", kind, want, conditions)
	}
	return matches(meta.FindStatusCondition(conditions, kind).Message, patterns...)
}

// patchSpec merges YAML into the cluster's spec, and restores the spec when the test ends.
func (c *cluster) patchSpec(t testing.TB, spec string, args ...any) {
	t.Helper()
	before, err := json.Marshal(c.status(t, c.name).Spec)
	must(t, err)
	patch := c.management.With("patch", "cluster", c.name)
	patch.Run(t, "--type=merge", "-p", "spec: "+fmt.Sprintf(spec, args...))
	t.Cleanup(func() {
		patch.Run(t, "--type=json", "-p", fmt.Sprintf(`[{"op": "replace", "path": "/spec", "value": %s}]`, before))
		c.awaitReady(t, c.name)
	})
}

func (c *cluster) machine(t testing.TB, node string) v1.Machine {
	t.Helper()
	return rig.Get[v1.Machine](t, c.management, "get", "machine", v1.MachineName(c.name, node))
}

// field reads one JSONPath of an object, such as "pod/web".
func (c *cluster) field(t testing.TB, object, path string) string {
	t.Helper()
	return c.kubectl.Run(t, "get", object, "-o", "jsonpath={"+path+"}")
}

func (c *cluster) nodeAddress(t testing.TB, node string) string {
	t.Helper()
	return c.field(t, "node/"+node, `.status.addresses[?(@.type=="InternalIP")].address`)
}

func (c *cluster) apply(t testing.TB, yaml string, args ...any) {
	t.Helper()
	c.kubectl.WithInput(fmt.Sprintf(yaml, args...)).Run(t, "apply", "-f", "-")
}

// clusterFile is a Cluster whose spec is one line of YAML.
func clusterFile(name, spec string) string {
	return fmt.Sprintf("apiVersion: wetdock.io/v1\nkind: Cluster\nmetadata: {name: %s}\nspec: %s\n", name, spec)
}
