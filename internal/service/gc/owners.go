package gc

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// owner is what a resource was created for.
type owner struct{ kind, id string }

const (
	cluster = "cluster"
	machine = "machine"
	// A link is identified by its name, which is derived from its cluster's node range.
	link = "link"
)

// noOwner marks a resource that is left over regardless of what the management API holds.
var noOwner = owner{}

func (o owner) String() string {
	if o.kind == link {
		return ""
	}
	return strings.TrimSpace(o.kind + " " + o.id)
}

// ErrLost stops the service, which must never mistake lost management data for deleted clusters.
var ErrLost = errors.New("the management data is missing or empty")

// apiState is what the management API holds.
type apiState struct {
	clusters  v1.ClusterList
	machines  v1.MachineList
	removals  v1.RemovalList
	balancers v1.LoadBalancerList
	volumes   v1.VolumeList
	secrets   corev1.SecretList
	// unknownPlanes are the control planes that hold data but have neither a Cluster nor keys. A deletion never leaves one
	// behind, even if someone strips a finalizer, since the keys are deleted after the data.
	unknownPlanes []string
}

// Check fails with ErrLost if the management data is lost. Otherwise it writes a marker file, so that a
// later loss is detected even if all control planes vanish with the data.
func (c *Collector) Check(ctx context.Context) error {
	if _, err := c.read(ctx); err != nil || c.Planes != nil {
		return err
	}
	return atomicfile.Write(startedFile(c.Home), nil, 0o600)
}

// read lists the objects directly from the API server.
func (c *Collector) read(ctx context.Context) (k apiState, err error) {
	planes, err := c.planes(ctx)
	if err != nil {
		return k, err
	}
	// Owners are read after what they own. An API server with empty data does not know wetdock's kinds.
	namespace := metav1.NamespaceAll
	if c.Planes != nil {
		// An installation may not list all Secrets. Those in projects are deleted with the Cluster that owns them.
		namespace = v1.SystemNamespace
	}
	if err := c.Management.APIReader.List(ctx, &k.secrets, client.InNamespace(namespace), client.HasLabels{v1.ClusterIDLabel}); err != nil {
		return k, err
	}
	var unserved error
	for _, list := range []client.ObjectList{&k.volumes, &k.removals, &k.balancers, &k.machines, &k.clusters} {
		if err := c.Management.APIReader.List(ctx, list); apierrors.IsNotFound(err) {
			unserved = err
		} else if err != nil {
			return k, err
		}
	}
	k.unknownPlanes = slices.DeleteFunc(planes, func(id string) bool {
		return k.hasClusterOrKeys(id) || c.Planes == nil && !holdsData(c.Home, id)
	})
	// An installation cannot lose its objects with a directory, so its unknown planes are simply kept as doubtful.
	if c.Planes == nil && len(k.unknownPlanes) > 0 && len(k.clusters.Items)+len(k.secrets.Items) == 0 {
		return k, lostError(c.Home, c.ServiceID, k.unknownPlanes)
	}
	return k, unserved
}

func (k apiState) hasClusterOrKeys(id string) bool {
	return slices.ContainsFunc(k.clusters.Items, func(c v1.Cluster) bool { return c.Status.ID == id }) ||
		slices.ContainsFunc(k.secrets.Items, func(s corev1.Secret) bool {
			return s.Namespace == v1.SystemNamespace && s.Name == management.KeysName(id)
		})
}

// isDoubtful reports whether an owner is an unknown plane or might belong to one. Nothing shows which plane a
// machine or link belongs to, so all of them are doubtful while any plane is unknown.
func (k apiState) isDoubtful(o owner) bool {
	return slices.Contains(k.unknownPlanes, o.id) || len(k.unknownPlanes) > 0 && (o.kind == machine || o.kind == link)
}

func (k apiState) owners(serviceID string, busy []string) map[owner]bool {
	owners := map[owner]bool{{cluster, serviceID}: true} // The management API is a plane too.
	for _, id := range busy {
		owners[owner{cluster, id}], owners[owner{machine, id}] = true, true
	}
	for i := range k.clusters.Items {
		status := &k.clusters.Items[i].Status
		owners[owner{cluster, status.ID}] = true
		if nodes, err := netip.ParsePrefix(status.Network.NodeRange); err == nil {
			owners[owner{link, edge.LinkName(serviceID, nodes)}] = true
		}
	}
	for i := range k.machines.Items {
		owners[owner{machine, k.machines.Items[i].Spec.ID}] = true
	}
	return owners
}

// busy lists the IDs for which resources may still be created, even if their object has just been deleted by hand.
func (c *Collector) busy(ctx context.Context) (ids []string, err error) {
	var clusters v1.ClusterList
	var machines v1.MachineList
	err = errors.Join(c.Management.List(ctx, &clusters), c.Management.List(ctx, &machines))
	for i := range clusters.Items {
		ids = append(ids, clusters.Items[i].Status.ID)
	}
	for i := range machines.Items {
		ids = append(ids, machines.Items[i].Spec.ID)
	}
	return append(ids, c.Management.Busy()...), err
}

// ManagementHasServed reports whether the home's management API has ever had data. If so, it must never start without data.
func ManagementHasServed(h home.Home) bool {
	_, err := os.Stat(startedFile(h))
	return err == nil
}

func startedFile(h home.Home) string { return filepath.Join(h.Host(), "management-started") }

// CheckHome fails with ErrLost if the management API has no data, although it has served before or
// clusters have data. It works without a running service.
func CheckHome(h home.Home, serviceID string) error {
	if holdsData(h, serviceID) {
		return nil
	}
	if planes := slices.DeleteFunc(clusterPlanes(h, serviceID), func(id string) bool { return !holdsData(h, id) }); len(planes) > 0 {
		return lostError(h, serviceID, planes)
	}
	if ManagementHasServed(h) || len(home.IDsIn(h.Machines())) > 0 {
		return fmt.Errorf("%w, so nothing is touched; if %s is a mount, mount it; or put back a copy of %s, or run wetdock backup rebuild; "+
			"or delete all with wetdock down --purge", ErrLost, h.Planes(), h.PlaneData(serviceID))
	}
	return nil
}

func clusterPlanes(h home.Home, serviceID string) []string {
	return slices.DeleteFunc(home.IDsIn(h.Planes()), func(id string) bool { return id == serviceID })
}

// holdsData returns true if it cannot tell.
func holdsData(h home.Home, planeID string) bool {
	info, err := os.Stat(filepath.Join(h.PlaneData(planeID), "etcd", etcd.DatabaseFile))
	return !os.IsNotExist(err) && (err != nil || info.Size() > 0)
}

func lostError(h home.Home, serviceID string, planes []string) error {
	return fmt.Errorf("%w, but %s holds the data of clusters (%s), so nothing is touched; run wetdock down, put back a copy of %s, "+
		"and run wetdock up, or else wetdock backup rebuild; or delete all with wetdock down --purge",
		ErrLost, h.Planes(), strings.Join(planes, ", "), h.PlaneData(serviceID))
}
