package fake

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

// Plane is one fake control plane. Its objects outlast a stop.
type Plane struct {
	// API reaches the objects directly, also while the control plane is stopped.
	API *APIServer
	// Requests are those that come through the front door.
	Requests Requests

	socket string

	mu          sync.Mutex
	description plane.Description
	shutDown    func() // nil while it is stopped
	data        bool
	staged      objects
	// crashes is a Kubernetes version whose API server cannot start.
	crashes string
	tunnels map[string]gateway.Tunnel
}

func newPlane(api *APIServer, socket string) *Plane {
	return &Plane{API: api, socket: socket, tunnels: map[string]gateway.Tunnel{}}
}

func (p *Plane) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// Running reports whether it takes connections.
func (p *Plane) Running() (running bool) {
	p.update(func() { running = p.shutDown != nil })
	return running
}

// Description is the one that it runs, or ran last.
func (p *Plane) Description() (d plane.Description) {
	p.update(func() { d = p.description })
	return d
}

// Version is the Kubernetes version of its Description.
func (p *Plane) Version() string { return versionOf(p.Description()) }

func versionOf(d plane.Description) string {
	return strings.TrimSpace(string(d.Files[plane.VersionFile]))
}

func (p *Plane) hasData() (has bool) {
	p.update(func() { has = p.data })
	return has
}

// LoseData stops it, as if its disk had gone.
func (p *Plane) LoseData() {
	p.update(func() { p.data = false })
	p.stop()
}

// CrashAt keeps the API server of a version from starting. The one that runs goes on serving.
func (p *Plane) CrashAt(version string) { p.update(func() { p.crashes = version }) }

func (p *Plane) run(d plane.Description) (plane.Report, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := plane.Report{Members: 1, Serving: 1}
	for _, program := range d.Programs {
		report.Programs = append(report.Programs, supervise.Status{Name: program.Name, Running: true, Since: time.Unix(1, 0)})
	}
	if versionOf(d) == p.crashes {
		report.Replacing = true
		report.Programs = append(report.Programs, supervise.Status{Name: plane.APIServer, Slot: 1, Failures: 10, LastExit: "exit status 1"})
		return report, nil
	}
	p.description, p.data = d, true
	if p.shutDown != nil {
		return report, nil
	}
	door, err := frontdoor.Listen(p.socket)
	if err != nil {
		return report, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { p.serve(ctx, door) })
	p.shutDown = func() {
		cancel()
		serving.Wait()
	}
	return report, nil
}

func (p *Plane) stop() {
	var shutDown func()
	p.update(func() { shutDown, p.shutDown = p.shutDown, nil })
	if shutDown != nil {
		shutDown()
	}
}
