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

// Perimeter returns a cluster's firewall rules and the exposure of its load balancers.
func (m *Manager) Perimeter(ctx context.Context, c *v1.Cluster) (*archive.Perimeter, error) {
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
	err := errors.Join(
		m.Management.APIReader.List(ctx, &rules, in),
		m.Management.APIReader.List(ctx, &balancers, in, client.MatchingLabels{v1.ClusterIDLabel: c.Status.ID}))
	for i := range rules.Items {
		add(&rules.Items[i])
	}
	for i := range balancers.Items {
		add(&balancers.Items[i])
	}
	for _, o := range m.deleted.of(c.UID) {
		add(o)
	}
	return p, err
}

// LatestPerimeter reads a deleted cluster's perimeter from its newest backup. It returns
// nil if there is no backup, or if the backup has format 1.
func (m *Manager) LatestPerimeter(ctx context.Context, cluster client.ObjectKey, id string) (*archive.Perimeter, error) {
	all, err := m.list(ctx, cluster)
	all = slices.DeleteFunc(all, func(b v1.Backup) bool { return b.Status.ClusterID != id || !schedule.Stored(&b) })
	if err != nil || len(all) == 0 {
		return nil, err
	}
	newest, err := m.Open(ctx, &schedule.NewestFirst(all)[0])
	if err != nil {
		return nil, fmt.Errorf("read the firewall rules of the deleted cluster %s: %w", cluster.Name, err)
	}
	defer newest.Close()
	return newest.Perimeter, nil
}

// RememberDeleted remembers a rule or load balancer that was deleted because its cluster is being deleted. In a foreground
// deletion, Kubernetes' garbage collector removes them before the last backup can read them.
func (m *Manager) RememberDeleted(ctx context.Context, o client.Object) {
	for _, owner := range o.GetOwnerReferences() {
		c := &v1.Cluster{}
		if owner.Kind == "Cluster" && m.Management.APIReader.Get(ctx, client.ObjectKey{Namespace: o.GetNamespace(), Name: owner.Name}, c) == nil &&
			c.UID == owner.UID && c.DeletionTimestamp != nil {
			m.deleted.add(c.UID, o, m.Clock.Now())
		}
	}
}

// deletedObjects holds deleted rules and load balancers by their cluster's UID, for as long as a last backup may take.
type deletedObjects struct {
	mu        sync.Mutex
	byCluster map[types.UID]deletion
}

type deletion struct {
	objects []client.Object
	at      time.Time
}

func (r *deletedObjects) add(cluster types.UID, o client.Object, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byCluster == nil {
		r.byCluster = map[types.UID]deletion{}
	}
	maps.DeleteFunc(r.byCluster, func(_ types.UID, old deletion) bool { return now.Sub(old.at) > lastBackupTimeout })
	r.byCluster[cluster] = deletion{append(r.byCluster[cluster].objects, o), now}
}

func (r *deletedObjects) of(cluster types.UID) []client.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.byCluster[cluster].objects)
}
