package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const strict = kube.FieldValidation(metav1.FieldValidationStrict)

// Clusters lists the project's clusters by name.
func (c *Client) Clusters(ctx context.Context) ([]v1.Cluster, error) {
	var list v1.ClusterList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list, kube.InNamespace(c.Project)) })
	return list.Items, err
}

// Cluster returns a cluster, or a *NotFoundError.
func (c *Client) Cluster(ctx context.Context, name string) (*v1.Cluster, error) {
	cluster := &v1.Cluster{}
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Get(ctx, c.key(name), cluster) })
	if apierrors.IsNotFound(err) {
		var names []string
		others, _ := c.Clusters(ctx) // The list only improves the message.
		for _, other := range others {
			names = append(names, other.Name)
		}
		err = notFound(fmt.Sprintf("there is no cluster %q in project %s", name, c.Project), names)
	}
	if err != nil {
		return nil, err
	}
	return cluster, nil
}

// SaveCluster changes old into want or, if old is nil, creates want. It returns the result.
func (c *Client) SaveCluster(ctx context.Context, old, want *v1.Cluster) (*v1.Cluster, error) {
	return c.saveCluster(ctx, c.api, old, want)
}

// DryRunSaveCluster returns what SaveCluster would, and changes nothing.
func (c *Client) DryRunSaveCluster(ctx context.Context, old, want *v1.Cluster) (*v1.Cluster, error) {
	return c.saveCluster(ctx, kube.NewDryRunClient(c.api), old, want)
}

func (c *Client) saveCluster(ctx context.Context, api kube.Client, old, want *v1.Cluster) (*v1.Cluster, error) {
	cluster := want.DeepCopy()
	cluster.Namespace = c.Project
	err := c.call(ctx, func(ctx context.Context) error {
		if old == nil {
			return api.Create(ctx, cluster, strict, kube.FieldOwner(commandManager))
		}
		// A patch does not conflict with the service's writes to the status.
		return api.Patch(ctx, cluster, kube.MergeFrom(old), strict, kube.FieldOwner(commandManager))
	})
	if apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("cluster %q already exists in project %s; choose another name, or delete that one first", want.Name, c.Project)
	}
	return cluster, err
}

// FrontDoor is the URL at which this client reaches the service.
func (c *Client) FrontDoor() string { return c.server }

// Kubeconfig returns a cluster's admin kubeconfig.
func (c *Client) Kubeconfig(ctx context.Context, cluster *v1.Cluster) ([]byte, error) {
	var secret corev1.Secret
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Get(ctx, c.key(cluster.KubeconfigSecret()), &secret) })
	if kube.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if len(secret.Data[v1.KubeconfigKey]) == 0 {
		return nil, fmt.Errorf("cluster %s has no kubeconfig yet; see wetdock cluster status %[1]s", cluster.Name)
	}
	return secret.Data[v1.KubeconfigKey], nil
}

// Machines lists a cluster's machines by name.
func (c *Client) Machines(ctx context.Context, cluster string) ([]v1.Machine, error) {
	var list v1.MachineList
	err := c.call(ctx, func(ctx context.Context) error {
		return c.api.List(ctx, &list, kube.InNamespace(c.Project), kube.MatchingLabels{v1.ClusterLabel: cluster})
	})
	slices.SortFunc(list.Items, func(a, b v1.Machine) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, err
}

// Machine returns the machine behind a node, or a *NotFoundError.
func (c *Client) Machine(ctx context.Context, cluster, node string) (*v1.Machine, error) {
	machines, err := c.Machines(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var names []string
	for i, m := range machines {
		if strings.EqualFold(m.Spec.NodeName, node) {
			return &machines[i], nil
		}
		names = append(names, m.Spec.NodeName)
	}
	return nil, notFound(fmt.Sprintf("there is no node %q in cluster %s", node, cluster), names)
}

// Removals lists the joined machines of a deleted cluster that have not cleaned up yet.
func (c *Client) Removals(ctx context.Context, clusterID string) ([]v1.Removal, error) {
	var list v1.RemovalList
	err := c.call(ctx, func(ctx context.Context) error {
		return c.api.List(ctx, &list, kube.MatchingLabels{v1.ClusterIDLabel: clusterID})
	})
	return list.Items, err
}

// SetForceDelete makes the deletion of a machine or cluster skip its graceful waits.
func (c *Client) SetForceDelete(ctx context.Context, object kube.Object) error {
	if m, ok := object.(*v1.Machine); ok && c.User != "" { // Only the operator may write a Machine.
		return c.callEndpoint(ctx, userapi.RouteDropNode, nil, nil, c.Project, m.Spec.Cluster, m.Spec.NodeName)
	}
	patch := kube.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, v1.ForceAnnotation))
	return c.call(ctx, func(ctx context.Context) error {
		return kube.IgnoreNotFound(c.api.Patch(ctx, object.DeepCopyObject().(kube.Object), patch))
	})
}

// Delete starts the deletion of the object with this UID. It never deletes a later object of the same name.
func (c *Client) Delete(ctx context.Context, object kube.Object) error {
	return c.call(ctx, func(ctx context.Context) error {
		err := c.api.Delete(ctx, object, kube.Preconditions{UID: new(object.GetUID())})
		if apierrors.IsConflict(err) {
			return nil
		}
		return kube.IgnoreNotFound(err)
	})
}
