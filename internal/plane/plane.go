package plane

import (
	"context"
	"io"
	"net/netip"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

// The directories that a Runner provides.
const (
	// FilesDir holds Description.Files, read-only.
	FilesDir = "/etc/wetdock"
	// BinariesDir holds the binaries by digest, read-only.
	BinariesDir = "/opt/wetdock"
	// DataDir outlives the programs.
	DataDir = "/var/lib/wetdock"
	// DoorDir is shared with the front door.
	DoorDir = "/run/wetdock"
	// ScratchDir starts empty.
	ScratchDir = "/tmp"
	// EtcdSocket is where etcd listens.
	EtcdSocket = ScratchDir + "/etcd.sock"
	// DoorSocket is the name of the socket in DoorDir on which the gateway accepts connections.
	DoorSocket = "door.sock"
)

// The programs of a plane.
const (
	Etcd              = binaries.Etcd
	Gateway           = "gateway"
	APIServer         = binaries.APIServer
	ControllerManager = binaries.ControllerManager
	Scheduler         = binaries.Scheduler
)

// Spec is everything that makes one plane differ from another.
type Spec struct {
	ID   string
	Name string // of the cluster, for messages
	// Management marks the service's own API, which has no nodes and so no scheduler.
	Management bool
	// Domain is the operator's DNS domain, if any. The API server then also answers to a name under it.
	Domain       string
	ServiceRange netip.Prefix
	// APISources, if there are any, are the only ranges from which the API may be called through the front door.
	APISources []netip.Prefix

	FeatureGates                      map[string]bool
	EnableAdmission, DisableAdmission []string
	// ExtraAPIs are group versions that are off by default.
	ExtraAPIs []string

	// Replicas is the number of members, if there are several.
	Replicas int

	// EtcdQuota is in bytes. Zero means etcd's default, 2 GiB.
	EtcdQuota int64
	// ControllersRestartedAt restarts the controller manager whenever it changes.
	ControllersRestartedAt time.Time

	// CertificateLife is pki.DefaultLife if zero.
	CertificateLife time.Duration

	Binaries map[string]binaries.File
	// ServiceCA is the bundle that agents' and the service's certificates chain to.
	ServiceCA string
	Machines  []gateway.Machine
}

// Description is a plane, ready to run.
type Description struct {
	ID       string
	Programs []supervise.Program
	Files    map[string][]byte // by name in FilesDir
	// Initialized is true if the plane has served before. If its data is missing, it must then not start with an empty etcd.
	Initialized bool `json:"-"`
	// Replicas is copied from the Spec.
	Replicas int `json:"-"`
}

// Replacing reports whether an API server from an earlier description still runs, given the programs in a Runner's report.
func Replacing(programs []supervise.Status) bool {
	servers := 0
	for _, p := range programs {
		if p.Name == APIServer {
			servers++
		}
	}
	return servers > 1
}

// EtcdMember is the etcd of one member of a plane.
type EtcdMember struct {
	Etcd etcd.Client
	// Free is the free space on its disk, in bytes.
	Free int64
}

// Runner runs control planes, as processes on a host or as pods in a host cluster.
type Runner interface {
	Restorer
	// Ensure makes the plane run as described, and reports on its programs. It is cheap when nothing changed.
	// A changed API server starts beside the old one. A later call stops the old one once the new one serves.
	Ensure(ctx context.Context, d Description) (Report, error)
	// Logs writes a program's last lines and, with follow, those that come after.
	Logs(ctx context.Context, w io.Writer, id, program string, lines int, follow bool) error
	// Audit writes the API server's retained audit log. If there is none, the error matches fs.ErrNotExist.
	Audit(ctx context.Context, w io.Writer, id string) error
	// Etcd returns a client for the plane's etcd that connects to any healthy member.
	Etcd(id string) etcd.Client
	// EtcdMembers returns the etcd of each reachable member, for maintenance.
	EtcdMembers(ctx context.Context, id string) []EtcdMember
	// Stop stops the plane's programs and keeps its data. It is idempotent.
	Stop(ctx context.Context, id string) error
	// Remove stops the plane and deletes its data. It fails until everything is deleted, and is idempotent.
	Remove(ctx context.Context, id string) error
}
