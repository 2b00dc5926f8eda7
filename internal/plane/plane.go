// Package plane says what a control plane is: its programs, their flags, and their files at fixed paths.
// A Runner makes that description run.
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

// The folders that a Runner provides.
const (
	// FilesDir holds Description.Files, read-only.
	FilesDir = "/etc/wetdock"
	// ProgramsDir holds the programs by digest, read-only.
	ProgramsDir = "/opt/wetdock"
	// DataDir outlives the programs.
	DataDir = "/var/lib/wetdock"
	// DoorDir is shared with the front door.
	DoorDir = "/run/wetdock"
	// ScratchDir starts empty.
	ScratchDir = "/tmp"
	// EtcdSocket is where etcd listens.
	EtcdSocket = ScratchDir + "/etcd.sock"
	// DoorSocket is the name in DoorDir at which the gateway takes connections.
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
	Name string // the cluster's, for messages
	// Management marks the service's own API, which has no nodes and so no scheduler.
	Management bool
	// Domain is the operator's, if any. The API server then also answers to a name under it.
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

	// EtcdQuota is in bytes. Zero leaves etcd's own, 2 GiB.
	EtcdQuota int64
	// ControllersRestartedAt restarts the controller manager whenever it changes.
	ControllersRestartedAt time.Time

	// CertificateLife is pki.DefaultLife if zero.
	CertificateLife time.Duration

	Programs map[string]binaries.File
	// ServiceCA is the bundle that agents' and the service's certificates chain to.
	ServiceCA string
	Machines  []gateway.Machine
}

// Description is a plane, ready to run.
type Description struct {
	ID       string
	Programs []supervise.Program
	Files    map[string][]byte // by name in FilesDir
	// Founded tells that the plane has served before. If its data is gone, it must not start as an empty one.
	Founded bool `json:"-"`
	// Replicas is the Spec's.
	Replicas int `json:"-"`
}

// Replacing tells, from a Runner's report, that an API server from an earlier description still runs.
func Replacing(programs []supervise.Status) bool {
	servers := 0
	for _, p := range programs {
		if p.Name == APIServer {
			servers++
		}
	}
	return servers > 1
}

// Copy is one member's etcd.
type Copy struct {
	Etcd etcd.Client
	// Free is the room on its disk, in bytes.
	Free int64
}

// Runner runs control planes somewhere.
type Runner interface {
	Restorer
	// Ensure makes the plane run as described, and reports on its programs. It is cheap when nothing changed.
	// A changed API server starts beside the old one, which a later call ends once the new one serves.
	Ensure(ctx context.Context, d Description) (Report, error)
	// Logs writes a program's last lines and, with follow, those that come after.
	Logs(ctx context.Context, w io.Writer, id, program string, lines int, follow bool) error
	// Audit writes all that is kept of the API server's audit log. Without one, its error matches fs.ErrNotExist.
	Audit(ctx context.Context, w io.Writer, id string) error
	// Etcd leads to the plane's etcd, at any member that is well.
	Etcd(id string) etcd.Client
	// Copies leads to the etcd of each member that can be reached, for upkeep.
	Copies(ctx context.Context, id string) []Copy
	// Stop ends the plane's programs and keeps its data. It is harmless when repeated.
	Stop(ctx context.Context, id string) error
	// Remove ends the plane and deletes its data. It fails until all is gone, and is harmless when repeated.
	Remove(ctx context.Context, id string) error
}
