package management

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire"
)

// RequestRemoval creates the Removal that tells a joined machine to clean up. The object has no owner, since it outlives the cluster.
func (mc *Client) RequestRemoval(ctx context.Context, m *v1.Machine, erase []string) error {
	return client.IgnoreAlreadyExists(mc.Create(ctx, &v1.Removal{
		ObjectMeta: metav1.ObjectMeta{Name: m.Spec.ID, Labels: map[string]string{v1.ClusterIDLabel: m.Spec.ClusterID}},
		Spec: v1.RemovalSpec{
			Project: m.Namespace, Cluster: m.Spec.Cluster, ClusterID: m.Spec.ClusterID, NodeName: m.Spec.NodeName,
			EraseVolumes: erase,
		},
	}))
}

// Removal returns a machine's Removal, or ErrNotFound.
func (mc *Client) Removal(ctx context.Context, id wire.Identity) (*v1.Removal, error) {
	removal := &v1.Removal{}
	err := mc.APIReader.Get(ctx, client.ObjectKey{Name: id.MachineID}, removal)
	if apierrors.IsNotFound(err) || err == nil && removal.Spec.ClusterID != id.ClusterID {
		return nil, ErrNotFound
	}
	return removal, err
}

// Removals lists the Removals that a cluster's machines have not carried out yet.
func (mc *Client) Removals(ctx context.Context, clusterID string) ([]v1.Removal, error) {
	var list v1.RemovalList
	err := mc.APIReader.List(ctx, &list, client.MatchingLabels{v1.ClusterIDLabel: clusterID})
	return list.Items, err
}
