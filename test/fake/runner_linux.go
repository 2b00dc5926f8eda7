package fake

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/staging"
)

// Runner is a plane.Runner that starts no process. Each control plane is a borrowed API server behind a fake gateway.
type Runner struct {
	dir      string
	binaries string

	mu     sync.Mutex
	unused []*APIServer
	planes map[string]*Plane
}

// NewRunner can run as many control planes as it has API servers. binaries is the directory of a binaries.Store.
func NewRunner(t testing.TB, binaries string, servers ...*APIServer) *Runner {
	dir, err := os.MkdirTemp("", "planes") // A test's own directory is too long for sockets.
	must(t, err)
	r := &Runner{dir: dir, binaries: binaries, unused: servers, planes: map[string]*Plane{}}
	t.Cleanup(func() {
		for _, p := range r.planes {
			p.stop()
		}
		os.RemoveAll(dir)
	})
	return r
}

// Socket is where the front door hands a control plane its connections.
func (r *Runner) Socket(id string) string { return filepath.Join(r.dir, id+".sock") }

// Plane returns nil for a control plane that was never started, or has been removed.
func (r *Runner) Plane(id string) *Plane {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.planes[id]
}

func (r *Runner) ensurePlane(id string) (*Plane, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.planes[id] == nil {
		if len(r.unused) == 0 {
			return nil, errors.New("the test has no API server left")
		}
		r.planes[id], r.unused = newPlane(r.unused[0], r.Socket(id)), r.unused[1:]
	}
	return r.planes[id], nil
}

// Ensure implements plane.Runner.
func (r *Runner) Ensure(_ context.Context, d plane.Description) (plane.Report, error) {
	p, err := r.ensurePlane(d.ID)
	if err != nil {
		return plane.Report{}, err
	}
	if d.Initialized && !p.hasData() {
		return plane.Report{Members: 1, Obstacle: plane.Obstacle{Reason: v1.ReasonDataLost, Message: "its etcd has lost its data", Final: true}}, nil
	}
	return p.run(d)
}

// Logs implements plane.Runner.
func (*Runner) Logs(context.Context, io.Writer, string, string, int, bool) error { return nil }

// Audit implements plane.Runner.
func (*Runner) Audit(context.Context, io.Writer, string) error { return fs.ErrNotExist }

// Etcd implements plane.Runner.
func (r *Runner) Etcd(id string) etcd.Client {
	return func(ctx context.Context) (net.Conn, error) {
		if p := r.Plane(id); p != nil && p.Running() {
			return p.API.Etcd(ctx)
		}
		return nil, errors.New("the control plane does not run")
	}
}

// EtcdMembers implements plane.Runner.
func (r *Runner) EtcdMembers(_ context.Context, id string) []plane.EtcdMember {
	return []plane.EtcdMember{{Etcd: r.Etcd(id), Free: 1 << 40}}
}

// Stop implements plane.Runner.
func (r *Runner) Stop(_ context.Context, id string) error {
	if p := r.Plane(id); p != nil {
		p.stop()
	}
	return nil
}

// Remove implements plane.Runner. The API server is not used again in this test.
func (r *Runner) Remove(ctx context.Context, id string) error {
	err := r.Stop(ctx, id)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.planes, id)
	return err
}

// IDs implements gc.Planes.
func (r *Runner) IDs(context.Context) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.planes)), nil
}

// HasData implements plane.Restorer.
func (r *Runner) HasData(_ context.Context, id string) (bool, error) {
	p := r.Plane(id)
	return p != nil && p.hasData(), nil
}

// Stage implements plane.Restorer. It unpacks the snapshot with the real etcdutl, and keeps the objects in memory.
func (r *Runner) Stage(ctx context.Context, id string, s plane.Snapshot) error {
	p, err := r.ensurePlane(id)
	if err != nil {
		return err
	}
	if s.FromOwnDatabase {
		return s.Adapt(ctx, p.API.Etcd)
	}
	adapt := s.Adapt
	s.Adapt = func(ctx context.Context, store etcd.Client) error {
		if err := adapt(ctx, store); err != nil {
			return err
		}
		staged, err := readObjects(ctx, store)
		p.update(func() { p.staged = staged })
		return err
	}
	data := staging.In(r.dir, r.dir)
	return errors.Join(data.Stage(ctx, s, staging.Options{BinariesDir: r.binaries}), data.Discard())
}

// Swap implements plane.Restorer.
func (r *Runner) Swap(ctx context.Context, id string) (err error) {
	p := r.Plane(id)
	p.stop()
	p.update(func() {
		if p.staged != nil {
			err = p.staged.replace(ctx, p.API.Etcd)
			p.staged, p.data = nil, true
		}
	})
	return err
}

// Discard implements plane.Restorer.
func (*Runner) Discard(context.Context, string) error { return nil }
