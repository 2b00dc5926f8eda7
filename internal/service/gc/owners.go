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

// owner is what a thing was made for.
type owner struct{ kind, id string }

const (
	cluster = "cluster"
	machine = "machine"
	// A link is known by its name, which follows from its cluster's node range.
	link = "link"
)

// nobody owns what is left over whatever the records say.
var nobody = owner{}

func (o owner) String() string {
	if o.kind == link {
		return ""
	}
	return strings.TrimSpace(o.kind + " " + o.id)
}

// ErrLost stops the service, which must never take lost records for clusters that were deleted.
var ErrLost = errors.New("the management data is missing or empty")

// known is what the management API holds.
type known struct {
	clusters  v1.ClusterList
	machines  v1.MachineList
	removals  v1.RemovalList
	balancers v1.LoadBalancerList
	volumes   v1.VolumeList
	secrets   corev1.SecretList
	// strangers are the planes that hold data, and of which there is neither a record nor keys. Deletion leaves none,
	// since the keys go after the data, whoever strips a finalizer.
	strangers []string
}

// Check fails with ErrLost if the records are. Otherwise it notes that there are some, so that their loss shows even if all planes go with them.
func (c *Collector) Check(ctx context.Context) error {
	if _, err := c.read(ctx); err != nil || c.Planes != nil {
		return err
	}
	return atomicfile.Write(startedFile(c.Home), nil, 0o600)
}

// read asks the API itself.
func (c *Collector) read(ctx context.Context) (k known, err error) {
	planes, err := c.planes(ctx)
	if err != nil {
		return k, err
	}
	// Owners are read after what they own. An API that has started afresh does not know wetdock's kinds.
	where := metav1.NamespaceAll
	if c.Planes != nil {
		where = v1.SystemNamespace // An installation may not list all Secrets. Those in projects go with the Cluster that owns them.
	}
	if err := c.Records.Fresh.List(ctx, &k.secrets, client.InNamespace(where), client.HasLabels{v1.ClusterIDLabel}); err != nil {
		return k, err
	}
	var unserved error
	for _, list := range []client.ObjectList{&k.volumes, &k.removals, &k.balancers, &k.machines, &k.clusters} {
		if err := c.Records.Fresh.List(ctx, list); apierrors.IsNotFound(err) {
			unserved = err
		} else if err != nil {
			return k, err
		}
	}
	k.strangers = slices.DeleteFunc(planes, func(id string) bool { return k.hasHeardOf(id) || c.Planes == nil && !holdsData(c.Home, id) })
	// An installation's records cannot be lost with a folder, and its strangers are spared like any.
	if c.Planes == nil && len(k.strangers) > 0 && len(k.clusters.Items)+len(k.secrets.Items) == 0 {
		return k, lost(c.Home, c.ServiceID, k.strangers)
	}
	return k, unserved
}

func (k known) hasHeardOf(id string) bool {
	return slices.ContainsFunc(k.clusters.Items, func(c v1.Cluster) bool { return c.Status.ID == id }) ||
		slices.ContainsFunc(k.secrets.Items, func(s corev1.Secret) bool {
			return s.Namespace == v1.SystemNamespace && s.Name == management.KeysName(id)
		})
}

// doubts spares a stranger and, since nothing tells whose they are, all machines that might be its.
func (k known) doubts(o owner) bool {
	return slices.Contains(k.strangers, o.id) || len(k.strangers) > 0 && (o.kind == machine || o.kind == link)
}

func (k known) owners(serviceID string, busy []string) map[owner]bool {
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

// busy lists the ids that something may yet be made for, although their record has just been taken away by hand.
func (c *Collector) busy(ctx context.Context) (ids []string, err error) {
	var clusters v1.ClusterList
	var machines v1.MachineList
	err = errors.Join(c.Records.List(ctx, &clusters), c.Records.List(ctx, &machines))
	for i := range clusters.Items {
		ids = append(ids, clusters.Items[i].Status.ID)
	}
	for i := range machines.Items {
		ids = append(ids, machines.Items[i].Spec.ID)
	}
	return append(ids, c.Records.Busy()...), err
}

// ManagementHasServed reports whether the home's management API has had data, and so must never start without.
func ManagementHasServed(h home.Home) bool {
	_, err := os.Stat(startedFile(h))
	return err == nil
}

func startedFile(h home.Home) string { return filepath.Join(h.Host(), "management-started") }

// CheckHome fails with ErrLost if the management API has no data, although it has served or clusters have some. It needs no service.
func CheckHome(h home.Home, serviceID string) error {
	if holdsData(h, serviceID) {
		return nil
	}
	if planes := slices.DeleteFunc(clusterPlanes(h, serviceID), func(id string) bool { return !holdsData(h, id) }); len(planes) > 0 {
		return lost(h, serviceID, planes)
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

// holdsData says yes when in doubt.
func holdsData(h home.Home, planeID string) bool {
	info, err := os.Stat(filepath.Join(h.PlaneData(planeID), "etcd", etcd.DatabaseFile))
	return !os.IsNotExist(err) && (err != nil || info.Size() > 0)
}

func lost(h home.Home, serviceID string, planes []string) error {
	return fmt.Errorf("%w, but %s holds the data of clusters (%s), so nothing is touched; run wetdock down, put back a copy of %s, "+
		"and run wetdock up, or else wetdock backup rebuild; or delete all with wetdock down --purge", ErrLost, h.Planes(), strings.Join(planes, ", "), h.PlaneData(serviceID))
}
