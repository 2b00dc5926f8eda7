//go:build linux

package rebuild

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
)

// takeLaterProjects takes the projects and their namespaces from the host's copy, unless they were being deleted.
func (o objects) takeLaterProjects(later objects) {
	for key, value := range later {
		var namespace corev1.Namespace
		var project metav1.PartialObjectMetadata
		switch {
		case hasPrefix(key, namespaces):
			if _, err := later.decode(key, nil, &namespace); err == nil && namespace.DeletionTimestamp == nil {
				o[key] = value
			}
		case hasPrefix(key, projects):
			if json.Unmarshal(value, &project) == nil && project.DeletionTimestamp == nil {
				o[key] = value
			}
		}
	}
}

// takeLaterAddresses replaces the pools and load balancers as a whole, so that no address is claimed twice, and each
// load balancer stays internal or external as it last was.
func (o objects) takeLaterAddresses(later objects) error {
	balancers, err := list[v1.LoadBalancer](later, loadBalancers)
	if err != nil {
		return err
	}
	known, err := list[v1.Cluster](o, clusters)
	maps.DeleteFunc(o, func(key string, _ []byte) bool { return hasPrefix(key, pools, loadBalancers) })
	for key, value := range later {
		if hasPrefix(key, pools) {
			o[key] = value
		}
	}
	for i := range balancers {
		if lb := &balancers[i]; slices.ContainsFunc(known, func(c v1.Cluster) bool { return c.Status.ID == lb.Spec.ClusterID }) {
			o[keyOf(loadBalancers, lb)] = later[keyOf(loadBalancers, lb)]
		}
	}
	return err
}

// addLaterClusters adds the clusters that started after the backup and whose data is on this host.
// catchUp then gives them their keys and machines. A cluster in the backup that has since been deleted
// is dropped if it had the same name or node range.
func (h Host) addLaterClusters(all, later objects, r *Result) error {
	candidates, err := list[v1.Cluster](later, clusters)
	if err != nil {
		return err
	}
	for i := range candidates {
		c := &candidates[i]
		if c.DeletionTimestamp != nil || c.Status.Accepted == nil || !h.hasData(c.Status.ID) || all[namespaces+c.Namespace] == nil {
			continue
		}
		known, err := list[v1.Cluster](all, clusters)
		if err != nil {
			return err
		}
		conflicts := slices.DeleteFunc(known, func(old v1.Cluster) bool {
			nodeRange := c.Status.Network.NodeRange
			return keyOf(clusters, &old) != keyOf(clusters, c) && (nodeRange == "" || old.Status.Network.NodeRange != nodeRange)
		})
		// The conflicts include the cluster itself, if it is in the backup.
		if slices.ContainsFunc(conflicts, func(old v1.Cluster) bool { return h.hasData(old.Status.ID) }) {
			continue
		}
		for j := range conflicts {
			old := &conflicts[j]
			if old.UID != c.UID {
				r.notef("Cluster %s stays deleted, since the later cluster %s has its name or its addresses. Restore it from its own backup if you need it.", old.Name, c.Name)
			}
			all.dropCluster(old)
		}
		r.notef("Cluster %s is newer than the backup, and stays.", c.Name)
		all[keyOf(clusters, c)] = later[keyOf(clusters, c)]
	}
	return nil
}

// dropCluster keeps the objects of the cluster's backups and kept volumes.
func (o objects) dropCluster(c *v1.Cluster) {
	delete(o, keyOf(clusters, c))
	delete(o, secrets+c.Namespace+"/"+c.KubeconfigSecret())
	delete(o, systemSecrets+management.KeysName(c.Status.ID))
	maps.DeleteFunc(o, func(key string, _ []byte) bool {
		return hasPrefix(key, machines+c.Namespace+"/"+v1.MachineName(c.Name, ""))
	})
}
