package management

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire"
)

const clusterIDIndex = "clusterID"

var (
	addMachineStep    = crashpoint.Declare("machine", "record")
	deleteMachineStep = crashpoint.Declare("machine", "mark-deleted")
	revokeStep        = crashpoint.Declare("machine", "revoke-token")
)

// ErrNotFound means that no object has the given ID.
var ErrNotFound = errors.New("no such record")

// Client reads from a cache, and directly from the API server where a stale result would do harm.
type Client struct {
	client.Client
	APIReader client.Reader
	workTracker

	addressMu sync.Mutex // held from choosing a machine's address until its object is created
}

// Index adds the cache indexes for lookups by ID.
func Index(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &v1.Cluster{}, clusterIDIndex, func(o client.Object) []string {
			return []string{o.(*v1.Cluster).Status.ID}
		}),
		indexer.IndexField(ctx, &v1.Machine{}, clusterIDIndex, func(o client.Object) []string {
			return []string{o.(*v1.Machine).Spec.ClusterID}
		}),
		indexer.IndexField(ctx, &v1.Volume{}, machineIDIndex, func(o client.Object) []string {
			return []string{o.(*v1.Volume).Spec.MachineID}
		}))
}

// Cluster finds a cluster by ID. It checks the API server before it returns ErrNotFound.
func (mc *Client) Cluster(ctx context.Context, id string) (*v1.Cluster, error) {
	var list v1.ClusterList
	if err := mc.List(ctx, &list, client.MatchingFields{clusterIDIndex: id}); err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		if err := mc.APIReader.List(ctx, &list); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(list.Items, func(c v1.Cluster) bool { return c.Status.ID == id }); i >= 0 {
		return &list.Items[i], nil
	}
	return nil, ErrNotFound
}

// Machines lists a cluster's machines in order of name.
func (mc *Client) Machines(ctx context.Context, clusterID string) ([]v1.Machine, error) {
	var list v1.MachineList
	err := mc.List(ctx, &list, client.MatchingFields{clusterIDIndex: clusterID})
	slices.SortFunc(list.Items, func(a, b v1.Machine) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, err
}

// UncachedMachines lists a cluster's machines directly from the API server.
func (mc *Client) UncachedMachines(ctx context.Context, clusterID string) ([]v1.Machine, error) {
	var list v1.MachineList
	err := mc.APIReader.List(ctx, &list, client.MatchingLabels{v1.ClusterIDLabel: clusterID})
	return list.Items, err
}

// Machine finds a machine by its identity. It checks the API server before it returns ErrNotFound.
func (mc *Client) Machine(ctx context.Context, id wire.Identity) (*v1.Machine, error) {
	for _, list := range []func(context.Context, string) ([]v1.Machine, error){mc.Machines, mc.UncachedMachines} {
		machines, err := list(ctx, id.ClusterID)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(machines, func(m v1.Machine) bool { return m.Spec.ID == id.MachineID }); i >= 0 {
			return &machines[i], nil
		}
	}
	return nil, ErrNotFound
}

// AddMachine creates a Machine object with the lowest free address. The cluster must have a node range.
func (mc *Client) AddMachine(ctx context.Context, c *v1.Cluster, name string, kind v1.MachineType, arch string) (*v1.Machine, error) {
	ranges, err := RangesOf(c)
	if err != nil {
		return nil, err
	}
	mc.addressMu.Lock()
	defer mc.addressMu.Unlock()
	others, err := mc.UncachedMachines(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	var used []netip.Addr
	for _, other := range others {
		address, _ := AddressesOf(&other)
		used = append(used, address)
	}
	address, pods, err := ipam.NextMachine(ranges.Nodes, ranges.Pods, used)
	if err != nil {
		return nil, fmt.Errorf("cluster %s has no room for another node: %w", c.Name, err)
	}
	m := &v1.Machine{
		ObjectMeta: ChildMeta(c, v1.MachineName(c.Name, name)),
		Spec: v1.MachineSpec{
			ID: randomid.New(), Cluster: c.Name, ClusterID: c.Status.ID, NodeName: name, Type: kind,
			Address: address.String(), PodRange: pods.String(), Architecture: arch,
		},
	}
	m.Finalizers = []string{v1.Finalizer}
	return m, addMachineStep.Run(func() error { return mc.Create(ctx, m) })
}

// DeleteMachine starts the removal of this machine, never of a later one with the same name. With force, the node is not drained.
func (mc *Client) DeleteMachine(ctx context.Context, m *v1.Machine, force bool) error {
	if force {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:"true"}}}`, m.UID, v1.ForceAnnotation)
		if err := mc.Patch(ctx, m, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return deleteMachineStep.Run(func() error { return client.IgnoreNotFound(mc.Delete(ctx, m, client.Preconditions{UID: &m.UID})) })
}

// ChildMeta returns the metadata for an object that a cluster owns in its project.
func ChildMeta(c *v1.Cluster, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: c.Namespace, Name: name,
		Labels:          map[string]string{v1.ClusterLabel: c.Name, v1.ClusterIDLabel: c.Status.ID},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(c, v1.GroupVersion.WithKind("Cluster"))},
	}
}

// Ranges are a cluster's parsed address ranges. Nodes is invalid until NodeRanges has given the cluster one.
type Ranges struct{ Nodes, Pods, Services netip.Prefix }

// DNS is the address of the cluster's DNS Service.
func (r Ranges) DNS() netip.Addr { return ipam.Nth(r.Services, 10) }

// RangesOf parses a cluster's ranges. It fails if the cluster's spec was never accepted.
func RangesOf(c *v1.Cluster) (Ranges, error) {
	n := c.Status.Network
	nodes, _ := netip.ParsePrefix(n.NodeRange)
	pods, errPods := netip.ParsePrefix(n.PodRange)
	services, errServices := netip.ParsePrefix(n.ServiceRange)
	if errors.Join(errPods, errServices) != nil || c.Status.Accepted == nil {
		return Ranges{}, fmt.Errorf("cluster %s is not set up yet; see wetdock cluster status %[1]s", c.Name)
	}
	return Ranges{Nodes: nodes, Pods: pods, Services: services}, nil
}

// AddressesOf parses a machine's address and pod range, which the API has already validated.
func AddressesOf(m *v1.Machine) (address netip.Addr, pods netip.Prefix) {
	address, _ = netip.ParseAddr(m.Spec.Address)
	pods, _ = netip.ParsePrefix(m.Spec.PodRange)
	return address, pods
}

// RemoveForeignFinalizers removes other parties' finalizers from an object that only the service
// creates, so that they cannot block its deletion.
func (mc *Client) RemoveForeignFinalizers(ctx context.Context, o client.Object) error {
	if len(o.GetFinalizers()) == 0 || slices.Contains(o.GetFinalizers(), v1.Finalizer) {
		return nil
	}
	bare := o.DeepCopyObject().(client.Object)
	bare.SetFinalizers(nil)
	return client.IgnoreNotFound(mc.Patch(ctx, bare, client.MergeFromWithOptions(o, client.MergeFromWithOptimisticLock{})))
}
