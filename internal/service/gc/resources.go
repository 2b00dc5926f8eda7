package gc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// removalTTL outlasts any machine's certificate, without which the machine could not fetch its Removal.
const removalTTL = 366 * 24 * time.Hour

// listHostResources lists everything that carries the service's marker, in the order of removal. It leaves out rules: the
// edge's rules are derived from the management API, and a router's are deleted with its namespace.
func (c *Collector) listHostResources() ([]resource, error) {
	links, errLinks := c.links()
	groups, errGroups := c.cgroups()
	return slices.Concat(links, groups, c.directories()), errors.Join(errLinks, errGroups)
}

// links lists the service's links. Deleting a link also deletes its addresses and routes.
func (c *Collector) links() (resources []resource, err error) {
	all, err := net.Interfaces()
	for _, l := range all {
		if !strings.HasPrefix(l.Name, edge.LinkPrefix(c.ServiceID)) || edge.IsSink(c.ServiceID, l.Name) {
			continue
		}
		resources = append(resources, resource{
			kind: "link", name: l.Name, owner: owner{link, l.Name},
			remove: func(context.Context) error {
				// Delete by index, since a new cluster may take the name at any moment.
				if err := netlink.LinkDel(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: l.Index}}); !errors.Is(err, unix.ENODEV) {
					return err
				}
				return nil
			},
			parts: func() (parts []userapi.Orphan) {
				addresses, _ := l.Addrs() // The link may have been deleted.
				for _, a := range addresses {
					parts = append(parts, userapi.Orphan{Kind: "address", Name: a.String() + " on " + l.Name})
				}
				return parts
			},
		})
	}
	return resources, err
}

// cgroups lists the service's cgroups. Destroying a cgroup kills its processes, which releases their namespaces.
func (c *Collector) cgroups() (resources []resource, err error) {
	groups, err := cgroup.Find(sandbox.Prefix(c.ServiceID))
	for _, g := range groups {
		role, id, _ := strings.Cut(strings.TrimPrefix(g.Name, sandbox.Prefix(c.ServiceID)), "-")
		if kind := map[string]string{"plane": cluster, "router": cluster, "machine": machine}[role]; kind != "" {
			resources = append(resources, resource{
				kind: "cgroup", name: g.Name, owner: owner{kind, id}, remove: g.Destroy,
				parts: func() []userapi.Orphan { return membersOf(g) },
			})
		}
	}
	return resources, err
}

func membersOf(g cgroup.Group) (parts []userapi.Orphan) {
	host, _ := os.Readlink("/proc/self/ns/net")
	for _, pid := range g.Processes() {
		dir := "/proc/" + strconv.Itoa(pid)
		name, _ := os.ReadFile(dir + "/comm") // The process may have exited.
		parts = append(parts, userapi.Orphan{Kind: "process", Name: fmt.Sprintf("%d (%s)", pid, strings.TrimSpace(string(name)))})
		if network, err := os.Readlink(dir + "/ns/net"); err == nil && network != host {
			if namespace := (userapi.Orphan{Kind: "namespace", Name: network}); !slices.Contains(parts, namespace) {
				parts = append(parts, namespace)
			}
		}
	}
	return parts
}

func (c *Collector) directories() (resources []resource) {
	for _, parent := range []struct{ dir, kind string }{
		{c.Home.Machines(), machine}, {c.Home.Routers(), cluster}, {c.Home.Images(), cluster}, {c.Home.Planes(), cluster},
	} {
		for _, id := range home.IDsIn(parent.dir) {
			dir := filepath.Join(parent.dir, id)
			// The sandbox is not asked to stop, because the state file in a copied directory names another sandbox's processes.
			name, remove := dir, func(context.Context) error { return disk.Erase(dir) }
			if machines := ondisk.Machines(parent.dir); parent.kind == machine {
				if machines.OnlyVolumes(id) {
					continue
				}
				if kept, _ := machines.Volumes(id); len(kept) > 0 { // Clear fails if the volumes cannot be read.
					name += ", except its volumes"
				}
				remove = func(context.Context) error { return machines.Clear(id) }
			}
			resources = append(resources, resource{
				kind: "folder", name: name, owner: owner{parent.kind, id}, remove: remove,
				parts: func() (parts []userapi.Orphan) {
					points, _ := disk.Mounts(dir, true) // The removal reports any error.
					for _, point := range points {
						parts = append(parts, userapi.Orphan{Kind: "mount", Name: point})
					}
					return parts
				},
			})
		}
	}
	return resources
}

// listFromAPI lists the resources that can only be found through the management API.
func (c *Collector) listFromAPI(k apiState) (resources []resource) {
	object := func(kind string, o client.Object, by owner) {
		resources = append(resources, resource{
			kind: kind, name: filepath.Join(o.GetNamespace(), o.GetName()), owner: by,
			remove: func(ctx context.Context) error {
				return client.IgnoreNotFound(c.Management.Delete(ctx, o, client.Preconditions{ResourceVersion: new(o.GetResourceVersion())}))
			},
		})
	}
	for i := range k.balancers.Items {
		lb := &k.balancers.Items[i]
		object("loadbalancer", lb, owner{cluster, lb.Spec.ClusterID})
		resources[len(resources)-1].parts = func() []userapi.Orphan { return claimsOf(lb.Spec) }
	}
	for i := range k.secrets.Items {
		secret := &k.secrets.Items[i]
		if id := management.MachineOf(secret); id != "" {
			object("secret", secret, owner{machine, id})
		} else {
			object("secret", secret, owner{cluster, secret.Labels[v1.ClusterIDLabel]})
		}
	}
	for i := range k.removals.Items {
		if removal := &k.removals.Items[i]; time.Since(removal.CreationTimestamp.Time) > removalTTL {
			object("removal", removal, noOwner)
		}
	}
	for _, path := range c.staleTempFiles(k.clusters.Items) {
		resources = append(resources, resource{kind: "file", name: path, remove: func(context.Context) error { return os.RemoveAll(path) }})
	}
	return resources
}

func claimsOf(lb v1.LoadBalancerSpec) (parts []userapi.Orphan) {
	if lb.Address == "" {
		return nil
	}
	for _, port := range lb.Ports {
		parts = append(parts, userapi.Orphan{Kind: "rule", Name: fmt.Sprintf("port %v of %s", port, lb.Address)})
	}
	return append(parts, userapi.Orphan{Kind: "address", Name: lb.Address + " of the pool " + lb.Pool})
}
