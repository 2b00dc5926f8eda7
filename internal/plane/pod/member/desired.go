// Package member runs one replica of a control plane as the main process of a pod. It also holds the client with which the
// service sends a member its desired state. In files, routes and errors, that state is called the order.
package member

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	// Format is the version of a DesiredState's stored form.
	Format = 1
	// SecretDir is where a member's Secret is mounted.
	SecretDir = "/etc/wetdock-order"
	// SecretKey is the key in that Secret that holds the DesiredState, as JSON.
	SecretKey = "order.json"
)

// Role says what a member runs, and what it does about etcd if it has no data.
type Role string

const (
	// Idle runs nothing. Only an idle member's data can be swapped or wiped.
	Idle Role = "idle"
	// Bootstrap runs everything. Without data it starts an empty etcd, so the role must change to Serve once there is data.
	Bootstrap Role = "found"
	// Join runs only etcd, since a learner cannot serve an API server. Without data it copies the data of DesiredState.Cluster.
	Join Role = "join"
	// Serve runs everything. Without data it runs nothing.
	Serve Role = "serve"
)

// DesiredState is everything that the service sends a member about what to run. It holds the plane's keys.
type DesiredState struct {
	Format int `json:"format"`
	// Serial starts at 1. A member accepts a desired state only if its serial is higher than the last one.
	Serial int64 `json:"serial"`
	// Member is the member's number, starting at 0.
	Member int  `json:"member"`
	Role   Role `json:"role"`
	// Cluster is for Join: exactly the members that etcd lists, once this one is added.
	Cluster []int `json:"cluster,omitempty"`
	// Peers holds host:port of the other members' ControlPort. Only their etcds may reach this member's etcd.
	Peers map[int]string `json:"peers,omitempty"`
	// Description describes the whole plane, as plane.Describe returns it. An idle member needs it for its certificate.
	Description plane.Description `json:"description"`
}

// Report is a member's status.
type Report struct {
	// Accepted is the serial of the member's latest desired state, and Serial that of the state which it has applied. They
	// differ while binaries are missing, while programs are still stopping, and after an Error.
	Accepted int64 `json:"ordered"`
	Serial   int64 `json:"serial"`
	// Running lists the supervised programs, and Programs their status. Both are empty once all have stopped.
	Running  []supervise.Program `json:"running,omitempty"`
	Programs []supervise.Status  `json:"programs,omitempty"`
	// Missing lists binaries for Client.Push, without their Size. Until it has them, the member keeps its earlier desired state.
	Missing []binaries.File `json:"missing,omitempty"`
	HasData bool            `json:"hasData"`
	// Staged is true if restored data waits for a Swap.
	Staged bool `json:"staged,omitempty"`
	// Free is the free space on the member's volume, in bytes.
	Free int64 `json:"free"`
	// Ready is true if the member's API server is ready.
	Ready bool `json:"ready"`
	// Error explains why the member cannot apply its desired state.
	Error string `json:"error,omitempty"`
}

// Check refuses a desired state that this wetdock cannot apply.
func (o DesiredState) Check() error {
	switch {
	case o.Format != Format:
		return fmt.Errorf("the order has format %d, and this wetdock knows only %d; run the image of the service's release", o.Format, Format)
	case o.Serial < 1 || !randomid.Valid(o.Description.ID):
		return errors.New("the order needs a serial and a plane's id")
	case !slices.Contains([]Role{Idle, Bootstrap, Join, Serve}, o.Role):
		return fmt.Errorf("%q is not a member's role", o.Role)
	case o.Role == Join && !slices.ContainsFunc(o.Cluster, func(m int) bool { return m != o.Member }):
		return errors.New("the order names no member to join")
	}
	for _, m := range slices.Concat([]int{o.Member}, o.Cluster, slices.Collect(maps.Keys(o.Peers))) {
		if m < 0 || m >= wire.MaxMembers {
			return fmt.Errorf("there is no member %d: a plane has at most %d, from 0 on", m, wire.MaxMembers)
		}
	}
	for m, address := range o.Peers {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("member %d: %w", m, err)
		}
	}
	for name := range o.Description.Files {
		if supervise.CheckName(name) != nil {
			return fmt.Errorf("%q is not the name of a plane's file", name)
		}
	}
	for _, name := range []string{plane.Etcd, plane.APIServer} {
		if !slices.ContainsFunc(o.Description.Programs, func(p supervise.Program) bool { return p.Name == name }) {
			return fmt.Errorf("the order describes no %s", name)
		}
	}
	for _, f := range binariesOf(o.Description.Programs) {
		if err := f.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// binariesOf derives the binaries from the programs' paths, which do not include their sizes.
func binariesOf(programs []supervise.Program) (files []binaries.File) {
	for _, p := range programs {
		digest, name := path.Split(strings.TrimPrefix(p.Path, plane.BinariesDir+"/"))
		files = append(files, binaries.File{Name: name, SHA256: strings.TrimSuffix(digest, "/")})
	}
	return files
}
