package plane

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

const (
	// ServingFile holds the address of the API server that the gateway last found ready.
	ServingFile = readyFile
	// drainDelay lets handshakes with the old API server finish. Once it is signalled to stop, it refuses their requests.
	drainDelay = 500 * time.Millisecond
	// An API server has one of two slots, each with its own port.
	firstAPIPort = 6444
	portFlag     = "--secure-port="
)

// Running is what a Runner finds running in a plane. It is zero for a stopped plane.
type Running struct {
	Programs []supervise.Program
	Statuses []supervise.Status
	// Serving is ServingFile's content, and ServingFor its age.
	Serving    string
	ServingFor time.Duration
}

func apiAddress(slot int) string { return fmt.Sprint("127.0.0.1:", firstAPIPort+slot) }

// inSlot returns an API server as it runs in a slot.
func inSlot(p supervise.Program, slot int) supervise.Program {
	p.Slot, p.Args = slot, slices.Clone(p.Args)
	for i, arg := range p.Args {
		if strings.HasPrefix(arg, portFlag) {
			p.Args[i] = fmt.Sprint(portFlag, firstAPIPort+slot)
		}
	}
	return p
}

// NextRolloutStep returns what to run now, on the way from have to want. A changed API server starts beside the one that
// serves. The controllers stay unchanged until it has taken over, since they may never be newer than an API server.
func NextRolloutStep(want Description, have Running, now time.Time) (Description, error) {
	at := slices.IndexFunc(want.Programs, func(p supervise.Program) bool { return p.Name == APIServer })
	next, old := placeAPIServer(want.Programs[at], have, now)

	var config gateway.Config
	if err := json.Unmarshal(want.Files[gatewayConfig], &config); err != nil {
		return want, err
	}
	config.APIServer = apiAddress(next.Slot)
	want.Programs, want.Files = slices.Clone(want.Programs), maps.Clone(want.Files)
	want.Programs[at] = next
	if old != nil {
		config.Predecessor = apiAddress(old.Slot)
		for i := at + 1; i < len(want.Programs); i++ {
			if j := slices.IndexFunc(have.Programs, func(p supervise.Program) bool { return p.Name == want.Programs[i].Name }); j >= 0 {
				want.Programs[i] = have.Programs[j]
			}
		}
		want.Programs = slices.Insert(want.Programs, at, *old)
	}
	var err error
	want.Files[gatewayConfig], err = json.MarshalIndent(config, "", "  ")
	return want, err
}

// placeAPIServer assigns a slot to the wanted API server, and returns the old one that must keep running beside it, if any.
func placeAPIServer(want supervise.Program, have Running, now time.Time) (next supervise.Program, old *supervise.Program) {
	servers := slices.DeleteFunc(slices.Clone(have.Programs), func(p supervise.Program) bool { return p.Name != APIServer })
	if len(servers) == 0 {
		return want, nil
	}
	incumbent := servers[0]
	if len(servers) > 1 && have.hasTakenOver(servers[1], now) {
		incumbent = servers[1]
	}
	next = inSlot(want, incumbent.Slot)
	if next.Equal(incumbent) || have.Serving == "" && len(servers) == 1 {
		return next, nil // An API server that has never served is not worth keeping.
	}
	return inSlot(want, 1-incumbent.Slot), &incumbent
}

// hasTakenOver reports whether the gateway has switched to this process, and not to an earlier one in its slot.
func (r Running) hasTakenOver(p supervise.Program, now time.Time) bool {
	return r.Serving == apiAddress(p.Slot) && r.ServingFor >= drainDelay && slices.ContainsFunc(r.Statuses, func(s supervise.Status) bool {
		return s.Name == p.Name && s.Slot == p.Slot && s.Running && now.Sub(s.Since) >= r.ServingFor
	})
}

// NewestAPIServer returns the status of the API server of the latest description.
func NewestAPIServer(programs []supervise.Status) (newest supervise.Status) {
	for _, p := range programs {
		if p.Name == APIServer {
			newest = p
		}
	}
	return newest
}
