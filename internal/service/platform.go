package service

import (
	"context"
	"io"
	"net/netip"

	"go4.org/netipx"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/machine"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/service/endpoint/clusters"
	"github.com/wetdock/wetdock/internal/service/endpoint/operator"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Platform is all that differs between a service on a single host and an installation on Kubernetes.
type Platform struct {
	// Installation reports whether the service runs on a host cluster.
	Installation bool

	Runner plane.Runner
	// MaxReplicas is the most replicas of a control plane that Runner can run.
	MaxReplicas int32
	// Planes lists the control planes for gc. If it is nil, gc surveys the host's directories, cgroups and links.
	Planes gc.Planes
	// Driver is nil, and MachineDirs is empty, where there can be no local machines.
	Driver      machine.Driver
	MachineDirs ondisk.Machines
	Host        Host
	Edge        Edge
	// CheckCapacity refuses a demand that would eat into the host's reserve. It is nil where a host cluster schedules the planes.
	CheckCapacity func(wanted, starting capacity.Demand) error

	BackupSite backup.Platform
	Images     *loadedimages.Archives
	Audit      audit.Sink
	// ManagementAudit writes the audit log of users' calls to the management API.
	ManagementAudit func(context.Context, io.Writer) error

	// Diagnostics has the service's own logs, and knows whether its disk is full.
	Diagnostics operator.Platform
	// OwnKeys returns the service's current keys, whose expiry is a metric.
	OwnKeys func() (serviceCA string, management plane.Keys, err error)
	// ManagementAPI returns the version of the management API. It is nil in an installation.
	ManagementAPI func() userapi.ManagementAPI
	// Proxy connects to the management API as the user in a call's context. It is nil where the service can impersonate users.
	Proxy *rest.Config
}

// Host has the clusters' routers, and what they have on the host besides control planes and machines.
type Host interface {
	validation.Host
	loadbalancer.Routers
	clusters.Host
	// StopRouter stops a cluster's router, and keeps its configuration.
	StopRouter(ctx context.Context, clusterID string, nodes netip.Prefix) error
	// Remove deletes a cluster's router and its loaded images.
	Remove(ctx context.Context, clusterID string, nodes netip.Prefix) error
	// CheckEtcdGrowth returns why a cluster's etcd must not grow.
	CheckEtcdGrowth(clusterID string) error
}

// Edge is how load balancers reach the edge. Its fields are those of loadbalancer.Config.
type Edge struct {
	Sync             func(context.Context) error
	Survey           func(ctx context.Context, pooled []netipx.IPRange) (edge.Host, error)
	Advertised, Main netip.Addr
}
