package controllers

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func (c *testCluster) builtInPool() *v1.NodePool {
	return &v1.NodePool{ObjectMeta: named(v1.NodePoolName(c.name, v1.BuiltInNodePool))}
}

func (c *testCluster) awaitPool(nodes int32) *v1.NodePool {
	c.t.Helper()
	p := c.builtInPool()
	eventually(c.t, func() error {
		if err := c.api.Get(c.t.Context(), client.ObjectKeyFromObject(p), p); err != nil {
			return err
		}
		return errors.Join(expect(p.Spec.Nodes == nodes && p.Status.Nodes == nodes, "want %d nodes, have %+v", nodes, p),
			hasCondition(p.Status.Conditions, p.Generation, v1.ConditionReady, metav1.ConditionTrue, ""))
	})
	return p
}

func TestTheBuiltInPoolFollowsItsCluster(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	if err := c.api.Get(t.Context(), client.ObjectKeyFromObject(c.builtInPool()), c.builtInPool()); !apierrors.IsNotFound(err) {
		t.Fatalf("a cluster without local machines needs no pool, and reading it gives %v", err)
	}
	for _, nodes := range []int32{2, 1} {
		c.update(func(o *v1.Cluster) { o.Spec.Nodes = nodes })
		c.awaitPool(nodes)
		c.awaitReady()
	}
	c.delete()
	c.awaitDeleted()
	awaitDeleted(t, c.api, c.builtInPool())
}

// A home from before there were pools has Machines and no NodePool.
func TestMachinesOutlastAnyChangeToTheirPool(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	machine := c.machine("dev-1")

	c.stopService()
	must(t, c.api.Delete(t.Context(), c.awaitPool(1)))
	c.startService()
	must(t, c.api.Patch(t.Context(), c.awaitPool(1), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"nodes":0}}`))))
	c.awaitPool(1)
	c.awaitReady()
	if now := c.machine("dev-1"); now.UID != machine.UID || now.DeletionTimestamp != nil {
		t.Error("the machine was removed")
	}
}
