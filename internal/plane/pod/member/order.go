// Package member runs one replica of a control plane as the only program of a pod, and holds the client that tells it what to run.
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
	// Format is the version of an Order's stored form.
	Format = 1
	// OrderDir is where a member's Secret is mounted.
	OrderDir = "/etc/wetdock-order"
	// OrderKey holds the Order in that Secret, as JSON.
	OrderKey = "order.json"
)

// Role says what a member runs, and what it does about etcd if it has no data.
type Role string

const (
	// Idle runs nothing. Only an idle member's data can be swapped or wiped.
	Idle Role = "idle"
	// Found runs everything. Without data it starts an empty etcd, so it must give way to Serve once there is some.
	Found Role = "found"
	// Join runs etcd alone, since a learner cannot serve an API server. Without data it gets that of Order.Cluster.
	Join Role = "join"
	// Serve runs everything. Without data it runs nothing.
	Serve Role = "serve"
)

// Order is all that a member is told. It holds the plane's keys.
type Order struct {
	Format int `json:"format"`
	// Serial starts at 1. A member takes an order only if this is higher than that of its last.
	Serial int64 `json:"serial"`
	// Member is its number, from 0 on.
	Member int  `json:"member"`
	Role   Role `json:"role"`
	// Cluster is for Join: exactly the members that etcd lists, once this one is added.
	Cluster []int `json:"cluster,omitempty"`
	// Peers holds host:port of the other members' ControlPort. No etcd but theirs reaches this member's.
	Peers map[int]string `json:"peers,omitempty"`
	// Description is the whole plane's, as plane.Describe returns it. An idle member needs it for its certificate.
	Description plane.Description `json:"description"`
}

// Report is how a member is.
type Report struct {
	// Ordered is the serial of its latest order, and Serial that of the one which it has carried out.
	// They differ while programs are missing or still stopping, and after an Error.
	Ordered int64 `json:"ordered"`
	Serial  int64 `json:"serial"`
	// Running is what it keeps running, and Programs how each of those is. Both are empty once all have ended.
	Running  []supervise.Program `json:"running,omitempty"`
	Programs []supervise.Status  `json:"programs,omitempty"`
	// Missing are programs for Client.Push. They have no Size. Until it has them, the member keeps to its earlier order.
	Missing []binaries.File `json:"missing,omitempty"`
	HasData bool            `json:"hasData"`
	// Staged tells that restored data waits for a Swap.
	Staged bool `json:"staged,omitempty"`
	// Free is the room on its volume, in bytes.
	Free int64 `json:"free"`
	// Ready tells that its API server is.
	Ready bool `json:"ready"`
	// Error says why it cannot carry out its order.
	Error string `json:"error,omitempty"`
}

// Check refuses an order that this wetdock cannot follow.
func (o Order) Check() error {
	switch {
	case o.Format != Format:
		return fmt.Errorf("the order has format %d, and this wetdock knows only %d; run the image of the service's release", o.Format, Format)
	case o.Serial < 1 || !randomid.Valid(o.Description.ID):
		return errors.New("the order needs a serial and a plane's id")
	case !slices.Contains([]Role{Idle, Found, Join, Serve}, o.Role):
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
	for _, f := range filesOf(o.Description.Programs) {
		if err := f.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// filesOf reads the programs' paths, which do not tell their sizes.
func filesOf(programs []supervise.Program) (files []binaries.File) {
	for _, p := range programs {
		digest, name := path.Split(strings.TrimPrefix(p.Path, plane.ProgramsDir+"/"))
		files = append(files, binaries.File{Name: name, SHA256: strings.TrimSuffix(digest, "/")})
	}
	return files
}
