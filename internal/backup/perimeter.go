package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
)

// Perimeter reads a cluster's firewall rules and the exposure of its load balancers.
func (k *Keeper) Perimeter(ctx context.Context, c *v1.Cluster) (*archive.Perimeter, error) {
	p := &archive.Perimeter{Rules: map[string]v1.FirewallRuleSpec{}, Exposures: map[string]v1.Exposure{}}
	add := func(o client.Object) {
		switch o := o.(type) {
		case *v1.FirewallRule:
			if o.Spec.Cluster == "" || o.Spec.Cluster == c.Name {
				p.Rules[o.Name] = o.Spec
			}
		case *v1.LoadBalancer:
			if o.Spec.ClusterID == c.Status.ID && o.Spec.Type != "" {
				p.Exposures[o.Spec.Service] = o.Spec.Type
			}
		}
	}
	var rules v1.FirewallRuleList
	var balancers v1.LoadBalancerList
	in := client.InNamespace(c.Namespace)
	err := errors.Join(k.Records.Fresh.List(ctx, &rules, in), k.Records.Fresh.List(ctx, &balancers, in, client.MatchingLabels{v1.ClusterIDLabel: c.Status.ID}))
	for i := range rules.Items {
		add(&rules.Items[i])
	}
	for i := range balancers.Items {
		add(&balancers.Items[i])
	}
	for _, o := range k.removed.of(c.UID) {
		add(o)
	}
	return p, err
}

// LatestPerimeter reads that of a deleted cluster from its newest backup. It is nil if that has format 1, or there is none.
func (k *Keeper) LatestPerimeter(ctx context.Context, cluster client.ObjectKey, id string) (*archive.Perimeter, error) {
	all, err := k.list(ctx, cluster)
	all = slices.DeleteFunc(all, func(b v1.Backup) bool { return b.Status.ClusterID != id || !schedule.Stored(&b) })
	if err != nil || len(all) == 0 {
		return nil, err
	}
	newest, err := k.Open(ctx, &schedule.NewestFirst(all)[0])
	if err != nil {
		return nil, fmt.Errorf("read the firewall rules of the deleted cluster %s: %w", cluster.Name, err)
	}
	defer newest.Close()
	return newest.Perimeter, nil
}

// NoteRemoved remembers a rule or load balancer that has gone because its cluster is being deleted. In a
// foreground deletion, Kubernetes' garbage collector removes them before the last backup can read them.
func (k *Keeper) NoteRemoved(ctx context.Context, o client.Object) {
	for _, owner := range o.GetOwnerReferences() {
		c := &v1.Cluster{}
		if owner.Kind == "Cluster" && k.Records.Fresh.Get(ctx, client.ObjectKey{Namespace: o.GetNamespace(), Name: owner.Name}, c) == nil &&
			c.UID == owner.UID && c.DeletionTimestamp != nil {
			k.removed.add(c.UID, o, k.Clock.Now())
		}
	}
}

// removedObjects holds them by their cluster's UID, for as long as a last backup may take.
type removedObjects struct {
	mu        sync.Mutex
	byCluster map[types.UID]removal
}

type removal struct {
	objects []client.Object
	at      time.Time
}

func (r *removedObjects) add(cluster types.UID, o client.Object, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byCluster == nil {
		r.byCluster = map[types.UID]removal{}
	}
	maps.DeleteFunc(r.byCluster, func(_ types.UID, old removal) bool { return now.Sub(old.at) > lastBackupTime })
	r.byCluster[cluster] = removal{append(r.byCluster[cluster].objects, o), now}
}

func (r *removedObjects) of(cluster types.UID) []client.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.byCluster[cluster].objects)
}
