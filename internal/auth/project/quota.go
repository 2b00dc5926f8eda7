package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// applyDefaultQuota gives a new project the limits that its creator has left out. An older project keeps what it has:
// it was given its finalizer, here or on the host that it was moved from.
func applyDefaultQuota(p *v1.Project) {
	if p.Name == v1.DefaultProject || controllerutil.ContainsFinalizer(p, v1.Finalizer) || p.Status.ObservedGeneration > 0 {
		return
	}
	quota := &p.Spec.Quota
	quota.Clusters = cmp.Or(quota.Clusters, new(int32(5)))
	// This holds a week of daily backups, and a few more, of five clusters with 400 MiB each.
	quota.BackupSpace = cmp.Or(quota.BackupSpace, new(resource.MustParse("20Gi")))
	quota.ImageSpace = cmp.Or(quota.ImageSpace, new(resource.MustParse("10Gi")))
	quota.EtcdSize = cmp.Or(quota.EtcdSize, resource.NewQuantity(v1.DefaultEtcdQuota, resource.BinarySI))
}

// Admit tells why a cluster's spec does not fit its project, beside what the project's clusters were granted before.
// It has the last word: the admission policy goes by figures that may be a moment old.
func Admit(p *v1.Project, c *v1.Cluster, clusters []v1.Cluster) error {
	var others, nodes int32
	for i := range clusters {
		if o := &clusters[i]; o.Name != c.Name && o.Status.Accepted != nil && o.DeletionTimestamp == nil {
			others, nodes = others+1, nodes+o.Status.Accepted.Nodes
		}
	}
	quota, isNew := p.Spec.Quota, c.Status.Accepted == nil
	grows := c.Spec.Nodes > 0 && (isNew || c.Spec.Nodes > c.Status.Accepted.Nodes)
	etcdSize := c.Spec.Etcd.QuotaBytes()
	etcdGrows := isNew || etcdSize > c.Status.Accepted.Etcd.QuotaBytes()
	switch {
	case isNew && p.DeletionTimestamp != nil:
		return fmt.Errorf("the project %s is being deleted, and takes no new cluster", p.Name)
	case isNew && quota.Clusters != nil && others >= *quota.Clusters:
		return fmt.Errorf("the project %s has reached its quota of clusters, %d; delete one, or have the operator run: wetdock project set %[1]s --clusters N",
			p.Name, *quota.Clusters)
	case grows && quota.LocalNodes != nil && nodes+c.Spec.Nodes > *quota.LocalNodes:
		return fmt.Errorf("spec.nodes: the project %s would have %d local nodes, and its quota is %d; ask for fewer, or have the operator run: wetdock project set %[1]s --local-nodes N",
			p.Name, nodes+c.Spec.Nodes, *quota.LocalNodes)
	case etcdGrows && quota.EtcdSize != nil && etcdSize > quota.EtcdSize.Value():
		return fmt.Errorf("spec.etcd.quota: %s is more than the %s that the project %s allows; set it to that or less, or have the operator run: wetdock project set %[3]s --etcd-size SIZE",
			resource.NewQuantity(etcdSize, resource.BinarySI), quota.EtcdSize, p.Name)
	}
	return nil
}

// Use is what a project has now.
func Use(ctx context.Context, from client.Reader, project string) (userapi.Usage, error) {
	var (
		clusters  v1.ClusterList
		balancers v1.LoadBalancerList
		backups   v1.BackupList
	)
	in, shared := client.InNamespace(project), client.UnsafeDisableDeepCopy
	err := errors.Join(from.List(ctx, &clusters, in, shared), from.List(ctx, &balancers, in, shared), from.List(ctx, &backups, in, shared))
	used := wanted(clusters.Items)
	used.ImageSpace = imageBytes(clusters.Items)
	addresses := map[string]bool{}
	for i := range balancers.Items {
		if spec := &balancers.Items[i].Spec; spec.Type == v1.External && spec.Address != "" {
			addresses[spec.Address] = true
		}
	}
	used.ExternalAddresses = int32(len(addresses))
	for i := range backups.Items {
		used.BackupSpace += backups.Items[i].QuotaSize()
	}
	return used, err
}

func wanted(clusters []v1.Cluster) (used userapi.Usage) {
	for i := range clusters {
		if clusters[i].DeletionTimestamp == nil {
			used.Clusters++
			used.LocalNodes += clusters[i].Spec.Nodes
		}
	}
	return used
}

const figurePrefix = "quota.wetdock.io/"

// figures are the annotations of a project's namespace, which is all that an admission policy can see of it.
func figures(quota v1.Quota, used userapi.Usage) map[string]string {
	notes := map[string]string{}
	add := func(name string, limit *int32, have int32) {
		if limit != nil {
			notes[figurePrefix+name], notes[figurePrefix+name+"-used"] = strconv.Itoa(int(*limit)), strconv.Itoa(int(have))
		}
	}
	add("clusters", quota.Clusters, used.Clusters)
	add("local-nodes", quota.LocalNodes, used.LocalNodes)
	return notes
}
