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

// removalLife outlasts any machine's certificate, without which it could not be given its order.
const removalLife = 366 * 24 * time.Hour

// surveyHost lists all that carries the service's mark, in the order in which to remove it. Rules are not among it:
// the edge's follow from the records, and a router's go with its namespace.
func (c *Collector) surveyHost() ([]thing, error) {
	links, errLinks := c.links()
	groups, errGroups := c.cgroups()
	return slices.Concat(links, groups, c.folders()), errors.Join(errLinks, errGroups)
}

// links take their addresses and routes with them.
func (c *Collector) links() (things []thing, err error) {
	all, err := net.Interfaces()
	for _, l := range all {
		if !strings.HasPrefix(l.Name, edge.LinkPrefix(c.ServiceID)) || edge.IsSink(c.ServiceID, l.Name) {
			continue
		}
		things = append(things, thing{
			kind: "link", name: l.Name, owner: owner{link, l.Name},
			remove: func(context.Context) error {
				// By index, since a new cluster may take the name at any moment.
				if err := netlink.LinkDel(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: l.Index}}); !errors.Is(err, unix.ENODEV) {
					return err
				}
				return nil
			},
			parts: func() (parts []userapi.Orphan) {
				addresses, _ := l.Addrs() // It may be gone.
				for _, a := range addresses {
					parts = append(parts, userapi.Orphan{Kind: "address", Name: a.String() + " on " + l.Name})
				}
				return parts
			},
		})
	}
	return things, err
}

// cgroups take their processes with them, and those their namespaces.
func (c *Collector) cgroups() (things []thing, err error) {
	groups, err := cgroup.Find(sandbox.Prefix(c.ServiceID))
	for _, g := range groups {
		role, id, _ := strings.Cut(strings.TrimPrefix(g.Name, sandbox.Prefix(c.ServiceID)), "-")
		if kind := map[string]string{"plane": cluster, "router": cluster, "machine": machine}[role]; kind != "" {
			things = append(things, thing{kind: "cgroup", name: g.Name, owner: owner{kind, id}, remove: g.Destroy, parts: func() []userapi.Orphan { return membersOf(g) }})
		}
	}
	return things, err
}

func membersOf(g cgroup.Group) (parts []userapi.Orphan) {
	host, _ := os.Readlink("/proc/self/ns/net")
	for _, pid := range g.Processes() {
		dir := "/proc/" + strconv.Itoa(pid)
		name, _ := os.ReadFile(dir + "/comm") // It may have ended.
		parts = append(parts, userapi.Orphan{Kind: "process", Name: fmt.Sprintf("%d (%s)", pid, strings.TrimSpace(string(name)))})
		if network, err := os.Readlink(dir + "/ns/net"); err == nil && network != host {
			if namespace := (userapi.Orphan{Kind: "namespace", Name: network}); !slices.Contains(parts, namespace) {
				parts = append(parts, namespace)
			}
		}
	}
	return parts
}

func (c *Collector) folders() (things []thing) {
	for _, parent := range []struct{ dir, kind string }{
		{c.Home.Machines(), machine}, {c.Home.Routers(), cluster}, {c.Home.Images(), cluster}, {c.Home.Planes(), cluster},
	} {
		for _, id := range home.IDsIn(parent.dir) {
			dir := filepath.Join(parent.dir, id)
			// Its sandbox is not asked to stop: in a copied folder, the record names another's processes.
			name, remove := dir, func(context.Context) error { return disk.Erase(dir) }
			if machines := ondisk.Machines(parent.dir); parent.kind == machine {
				if machines.OnlyVolumes(id) {
					continue
				}
				if kept, _ := machines.Volumes(id); len(kept) > 0 { // Clear fails on what cannot be read.
					name += ", except its volumes"
				}
				remove = func(context.Context) error { return machines.Clear(id) }
			}
			things = append(things, thing{
				kind: "folder", name: name, owner: owner{parent.kind, id}, remove: remove,
				parts: func() (parts []userapi.Orphan) {
					points, _ := disk.Mounts(dir, true) // The removal tells.
					for _, point := range points {
						parts = append(parts, userapi.Orphan{Kind: "mount", Name: point})
					}
					return parts
				},
			})
		}
	}
	return things
}

// surveyRecords lists what only the records can tell of.
func (c *Collector) surveyRecords(k known) (things []thing) {
	object := func(kind string, o client.Object, by owner) {
		things = append(things, thing{kind: kind, name: filepath.Join(o.GetNamespace(), o.GetName()), owner: by, remove: func(ctx context.Context) error {
			return client.IgnoreNotFound(c.Records.Delete(ctx, o, client.Preconditions{ResourceVersion: new(o.GetResourceVersion())}))
		}})
	}
	for i := range k.balancers.Items {
		lb := &k.balancers.Items[i]
		object("loadbalancer", lb, owner{cluster, lb.Spec.ClusterID})
		things[len(things)-1].parts = func() []userapi.Orphan { return claimsOf(lb.Spec) }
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
		if removal := &k.removals.Items[i]; time.Since(removal.CreationTimestamp.Time) > removalLife {
			object("removal", removal, nobody)
		}
	}
	for _, path := range c.scratch(k.clusters.Items) {
		things = append(things, thing{kind: "file", name: path, remove: func(context.Context) error { return os.RemoveAll(path) }})
	}
	return things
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
