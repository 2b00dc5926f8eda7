//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/wetdock/wetdock/test/rig"
)

// objects maps "Kind namespace/name" to each object of a cluster.
type objects map[string]map[string]any

// objectsOf lists a cluster's objects, without what changes over time by itself: Events, Leases, and the statuses that
// contain heartbeats and start times.
func objectsOf(t testing.TB, kubectl rig.Tool) objects {
	t.Helper()
	kinds := slices.DeleteFunc(strings.Fields(kubectl.Run(t, "api-resources", "--verbs=list,watch", "-o", "name")), func(kind string) bool {
		return strings.HasPrefix(kind, "events") || strings.HasPrefix(kind, "leases.")
	})
	var list unstructured.UnstructuredList
	must(t, json.Unmarshal([]byte(kubectl.Run(t, "get", strings.Join(kinds, ","), "-A", "-o", "json")), &list))
	all := objects{}
	for _, o := range list.Items {
		o.SetResourceVersion("")
		if kind := o.GetKind(); kind == "Node" || kind == "Pod" || kind == "APIService" || kind == "ServiceCIDR" {
			delete(o.Object, "status")
		}
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", "endpoints.kubernetes.io/last-change-trigger-time")
		if o.GetKind() == "EndpointSlice" {
			o.SetGeneration(0)
		}
		all[o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName()] = o.Object
	}
	return all
}

// without drops the objects whose names start with, or end in, one of these.
func (o objects) without(parts ...string) objects {
	o = maps.Clone(o)
	maps.DeleteFunc(o, func(name string, _ map[string]any) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.HasPrefix(name, part) || strings.HasSuffix(name, part) })
	})
	return o
}

// awaitObjects waits until the cluster has exactly these objects, ignoring those that match except.
func awaitObjects(t testing.TB, kubectl rig.Tool, want objects, except ...string) {
	t.Helper()
	want = want.without(except...)
	if len(want) < 150 {
		t.Fatalf("only %d objects would be compared", len(want))
	}
	eventually(t, func() error {
		if diff := cmp.Diff(want, objectsOf(t, kubectl).without(except...)); diff != "" {
			return fmt.Errorf("the objects differ (-backup +restored):\n%.8000s", diff)
		}
		return nil
	})
	t.Logf("%d objects are the same", len(want))
}

// createSampleObjects creates one object of each kind that a restore treats differently.
func (c *cluster) createSampleObjects(t testing.TB) {
	t.Helper()
	c.apply(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {plural: boats, kind: Boat}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {word: sesame}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, data: {tide: "höch"}}
---
{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: robot, annotations: {kubernetes.io/service-account.name: default}}}`)
	c.kubectl.Run(t, "wait", "crd/boats.example.test", "--for=condition=Established")
	c.apply(t, "---\n{apiVersion: example.test/v1, kind: Boat, metadata: {name: ark}, spec: {cubits: 300}}")
	c.serviceAccountToken(t)
}

// changeSampleObjects modifies, deletes and adds objects, so that a restore has something to undo.
func (c *cluster) changeSampleObjects(t testing.TB) {
	t.Helper()
	c.kubectl.Run(t, "delete", "crd/boats.example.test", "secret/password")
	c.kubectl.Run(t, "patch", "configmap/notes", "-p", `{"data": {"tide": "low"}}`)
	c.kubectl.Run(t, "create", "namespace", "later")
}

// serviceAccountToken waits for the long-lived token that createSampleObjects requests.
func (c *cluster) serviceAccountToken(t testing.TB) (token string) {
	t.Helper()
	eventually(t, func() error {
		token = c.kubectl.Run(t, "get", "secret/robot", "-o", `go-template={{with .data.token}}{{base64decode .}}{{end}}`)
		return matches(token, `^ey`)
	})
	return token
}

// acceptsToken reports whether the cluster authenticates a token.
func (c *cluster) acceptsToken(t testing.TB, token string) bool {
	t.Helper()
	review := fmt.Sprintf(`{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": %q}}`, token)
	return c.kubectl.WithInput(review).Run(t, "create", "-f", "-", "-o", "jsonpath={.status.authenticated}") == "true"
}

// defaultNamespace returns a handle on the default namespace of an existing cluster.
func (h *host) defaultNamespace(t testing.TB, name string) *cluster {
	t.Helper()
	return &cluster{host: h, name: name, namespace: "default", management: h.Management(t), kubectl: h.Cluster(t, name)}
}
