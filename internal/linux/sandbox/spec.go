// Package sandbox runs programs under a small init that has its own cgroup and namespaces, and outlives its starter.
package sandbox

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

// Kind says what a sandbox shares with the host. A new network namespace has only loopback, which is up.
type Kind string

const (
	// Host shares the starter's network and files.
	Host Kind = "host"
	// Network shares the starter's files.
	Network Kind = "network"
	// Plane has a read-only root that holds little besides its Mounts, and runs its programs without privileges.
	Plane Kind = "plane"
	// Machine has a private, persistent root with the host's binaries, and can run a kubelet.
	Machine Kind = "machine"
)

const (
	// MaxPodGrace is the longest that a planned stop of a machine waits for a pod, whatever the pod's grace period.
	MaxPodGrace = 2 * time.Minute
	// MachineGrace is the longest that a Machine takes to stop: its pods first, and then its own programs.
	MachineGrace = MaxPodGrace + 30*time.Second
	// ShutdownTimeout is how long a host's shutdown waits for the process that stops its pods.
	ShutdownTimeout = MachineGrace + 30*time.Second
	// StoppingFile appears in a Machine before its programs get SIGTERM, unless only the programs are being replaced.
	StoppingFile = "/run/sandbox-stopping"
)

// hasRoot reports whether the kind has its own files, processes and host name.
func (k Kind) hasRoot() bool { return k == Plane || k == Machine }

// Spec is the desired state of a sandbox. A change of Name, Kind, Hostname, User or Mounts restarts the sandbox.
type Spec struct {
	// Name names the cgroup or systemd scope. It must be unique on the host: every process in that cgroup counts as the sandbox's.
	Name string
	// Init is the host's path of a binary that calls Main when started as `Init internal sandbox ARG...`.
	Init string
	Kind Kind
	// Hostname is for a Plane or Machine; "localhost" by default.
	Hostname string
	// User is the user and group id of a Plane's programs.
	User int
	// Mounts is for a Plane or Machine.
	Mounts   []Mount
	Limits   cgroup.Limits
	Programs []supervise.Program
}

// Prefix returns the prefix of the Name of each sandbox of a service. The sandbox's role and its owner's id follow it.
func Prefix(serviceID string) string { return "wetdock-" + serviceID + "-" }

// Mount binds a directory or file of the host into the sandbox. If the host replaces the source itself, the sandbox keeps the old one.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// State is what a sandbox is doing. It is empty unless the sandbox runs.
type State struct {
	Running bool
	// PID is the init's process id, as the starter sees it.
	PID      int
	Programs []supervise.Status
}

// NetNS is the path of a running sandbox's network namespace.
func (s State) NetNS() string { return fmt.Sprintf("/proc/%d/ns/net", s.PID) }

// Path is where the host finds a file of a running sandbox that has a root of its own.
func (s State) Path(inside string) string { return fmt.Sprintf("/proc/%d/root%s", s.PID, inside) }

// initLog names the log of the init itself, which is kept beside the programs' logs.
const initLog = "sandbox"

var hostnamePattern = regexp.MustCompile(`^[A-Za-z0-9._-]{0,64}$`)

func (s Spec) validate() error {
	switch {
	case s.Kind != Host && s.Kind != Network && !s.Kind.hasRoot():
		return fmt.Errorf("unknown kind %q", s.Kind)
	case !path.IsAbs(s.Init):
		return fmt.Errorf("the init %q is not an absolute path", s.Init)
	case !hostnamePattern.MatchString(s.Hostname):
		return fmt.Errorf("%q is not a host name: use up to 64 letters, digits, dots and hyphens", s.Hostname)
	case s.Kind == Plane && (s.User <= 0 || int64(s.User) >= 1<<32-1):
		return fmt.Errorf("a plane needs a user other than root, not %d", s.User)
	case s.Kind != Plane && s.User != 0:
		return fmt.Errorf("a %s sandbox cannot have a user", s.Kind)
	case !s.Kind.hasRoot() && len(s.Mounts) > 0:
		return fmt.Errorf("a %s sandbox shares the host's files, so it cannot have mounts", s.Kind)
	}
	for _, m := range s.Mounts {
		if err := m.validate(); err != nil {
			return err
		}
	}
	taken := map[supervise.Key]bool{}
	for _, p := range s.Programs {
		if err := supervise.CheckName(p.Name); err != nil {
			return err
		}
		if taken[p.Key()] || p.Name == initLog {
			return fmt.Errorf("the program name %q is taken", p.Name)
		}
		taken[p.Key()] = true
	}
	return s.Limits.Validate()
}

func (m Mount) validate() error {
	if !path.IsAbs(m.Source) || !path.IsAbs(m.Target) {
		return fmt.Errorf("mount %q on %q: both paths must be absolute", m.Source, m.Target)
	}
	if top, _, _ := strings.Cut(path.Clean(m.Target)[1:], "/"); top == "" || top == "proc" || top == "sys" {
		return fmt.Errorf("mount %q on %q: choose a target other than / and outside /proc and /sys", m.Source, m.Target)
	}
	return nil
}
