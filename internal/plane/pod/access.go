//go:build linux

package pod

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/base/hedge"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

var errNoPod = errors.New("the control plane does not run")

// reachable returns clients of the members whose pods run, by their number.
func (r *Runner) reachable(ctx context.Context, id string) (map[int]member.Client, error) {
	pods, err := r.pods(ctx, id)
	clients := map[int]member.Client{}
	for m, pod := range pods {
		if isRunning(pod) {
			clients[m] = r.memberClient(id, pod)
		}
	}
	if len(clients) == 0 {
		return nil, cmp.Or(err, errNoPod)
	}
	return clients, nil
}

// Etcd implements plane.Runner.
func (r *Runner) Etcd(id string) etcd.Client {
	return func(ctx context.Context) (net.Conn, error) {
		clients, err := r.reachable(ctx, id)
		if err != nil {
			return nil, err
		}
		members := slices.Sorted(maps.Keys(clients))
		healthy := r.stateOf(id).healthy.Load()
		if healthy != nil && slices.ContainsFunc(*healthy, func(m int) bool { return slices.Contains(members, m) }) {
			members = slices.DeleteFunc(members, func(m int) bool { return !slices.Contains(*healthy, m) })
		}
		dial := func(ctx context.Context, m int, _ func()) (net.Conn, error) { return clients[m].Etcd()(ctx) }
		conn, errs := hedge.First(ctx, members, time.Second/2, dial, func(c net.Conn) { c.Close() })
		return conn, errors.Join(errs...)
	}
}

// EtcdMembers implements plane.Runner.
func (r *Runner) EtcdMembers(ctx context.Context, id string) (all []plane.EtcdMember) {
	clients, _ := r.reachable(ctx, id) // After an error there are no clients.
	for _, m := range slices.Sorted(maps.Keys(clients)) {
		callCtx, cancel := context.WithTimeout(ctx, reportTimeout)
		report, err := clients[m].Report(callCtx)
		cancel()
		if err == nil && len(report.Programs) > 1 { // A joining member runs only etcd, which needs no maintenance.
			all = append(all, plane.EtcdMember{Etcd: clients[m].Etcd(), Free: report.Free})
		}
	}
	return all
}

// Audit implements plane.Runner. Each API server has a log of its own, so the lines are not in order of time.
func (r *Runner) Audit(ctx context.Context, w io.Writer, id string) error {
	clients, err := r.reachable(ctx, id)
	if err != nil {
		return err
	}
	missing := 0
	for _, m := range slices.Sorted(maps.Keys(clients)) {
		if err := clients[m].Audit(ctx, w); errors.Is(err, fs.ErrNotExist) {
			missing++
		} else if err != nil {
			return fmt.Errorf("replica %d: %w", m, err)
		}
	}
	if missing == len(clients) {
		return fs.ErrNotExist
	}
	return nil
}

// Logs implements plane.Runner. With several members, each line starts with its member's number.
func (r *Runner) Logs(ctx context.Context, w io.Writer, id, program string, lines int, follow bool) error {
	clients, err := r.reachable(ctx, id)
	if err != nil {
		return fmt.Errorf("%w, and its logs are read through its pods; wetdock cluster status says why", err)
	}
	if c, first := clients[0]; first && len(clients) == 1 {
		return c.Logs(ctx, w, program, lines, follow)
	}
	var g errgroup.Group
	if !follow {
		g.SetLimit(1)
	}
	var writing sync.Mutex
	for _, m := range slices.Sorted(maps.Keys(clients)) {
		g.Go(func() error {
			return eachLine(func(w io.Writer) error { return clients[m].Logs(ctx, w, program, lines, follow) }, func(line string) error {
				writing.Lock()
				defer writing.Unlock()
				_, err := fmt.Fprintf(w, "replica %d: %s\n", m, line)
				return err
			})
		})
	}
	return g.Wait()
}

// eachLine calls each for every line that write produces. An error of write becomes the last line, so
// that one member's failure does not hide the other members' logs.
func eachLine(write func(io.Writer) error, each func(string) error) error {
	var writing sync.WaitGroup
	defer writing.Wait()
	r, w := io.Pipe()
	defer r.Close()
	writing.Go(func() { w.CloseWithError(write(w)) })
	lines := bufio.NewScanner(r)
	for lines.Buffer(nil, 4<<20); lines.Scan(); {
		if err := each(lines.Text()); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return each("cannot read its log: " + err.Error())
	}
	return nil
}
