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

// applyDefaultQuota gives a new project the default for each limit that its creator left out. An existing project keeps its
// quota. It is recognized by its finalizer, which it got here or on the host that it was moved from.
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

// Admit returns an error if a cluster's spec does not fit the project's quota, given what its other clusters were granted.
// This check is authoritative, because the admission policy uses figures that may be stale.
func Admit(p *v1.Project, c *v1.Cluster, clusters []v1.Cluster) error {
	var others, nodes int32
	for i := range clusters {
		if o := &clusters[i]; o.Name != c.Name && o.Status.Accepted != nil && o.DeletionTimestamp == nil {
			others++
			nodes += o.Status.Accepted.Nodes
		}
	}
	quota := p.Spec.Quota
	isNew := c.Status.Accepted == nil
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

// Usage returns a project's current usage.
func Usage(ctx context.Context, from client.Reader, project string) (userapi.Usage, error) {
	var (
		clusters  v1.ClusterList
		balancers v1.LoadBalancerList
		backups   v1.BackupList
	)
	in := client.InNamespace(project)
	shared := client.UnsafeDisableDeepCopy
	err := errors.Join(from.List(ctx, &clusters, in, shared), from.List(ctx, &balancers, in, shared), from.List(ctx, &backups, in, shared))
	used := requestedUsage(clusters.Items)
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

func requestedUsage(clusters []v1.Cluster) (used userapi.Usage) {
	for i := range clusters {
		if clusters[i].DeletionTimestamp == nil {
			used.Clusters++
			used.LocalNodes += clusters[i].Spec.Nodes
		}
	}
	return used
}

const quotaAnnotationPrefix = "quota.wetdock.io/"

// quotaAnnotations returns the quota and usage as annotations for the project's namespace, which is
// all that an admission policy can see of a project.
func quotaAnnotations(quota v1.Quota, used userapi.Usage) map[string]string {
	annotations := map[string]string{}
	add := func(name string, limit *int32, have int32) {
		if limit != nil {
			annotations[quotaAnnotationPrefix+name] = strconv.Itoa(int(*limit))
			annotations[quotaAnnotationPrefix+name+"-used"] = strconv.Itoa(int(have))
		}
	}
	add("clusters", quota.Clusters, used.Clusters)
	add("local-nodes", quota.LocalNodes, used.LocalNodes)
	return annotations
}
