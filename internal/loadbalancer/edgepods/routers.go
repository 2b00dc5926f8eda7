//go:build linux

package edgepods

import (
	"context"
	"io"
	"io/fs"
	"net/netip"
	"strconv"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// FrontDoor is where routers reach the service.
func (m *Manager) FrontDoor() string { return m.FrontDoorAddress }

// EnsureRouter has nothing to do: an edge starts a router for each ClusterConfig that has one.
func (*Manager) EnsureRouter(context.Context, string, netip.Prefix) error { return nil }

// StopRouter does not wait for the edge.
func (m *Manager) StopRouter(ctx context.Context, clusterID string, _ netip.Prefix) error {
	_, err := m.update(ctx, clusterID, func(o *ClusterConfig) { o.Router = nil })
	return err
}

// Remove deletes a cluster's configuration, whether or not an edge answers.
func (m *Manager) Remove(ctx context.Context, clusterID string) error {
	for {
		if version, err := m.update(ctx, clusterID, func(o *ClusterConfig) { o.Router, o.Services = nil, nil }); version == "" {
			return err
		}
	}
}

func (m *Manager) update(ctx context.Context, id string, edit func(*ClusterConfig)) (version string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.resync(ctx); err != nil {
		return "", err
	}
	return m.updateLocked(ctx, id, edit)
}

// RouterLogs writes what a cluster's router has logged since it started on its current edge.
func (m *Manager) RouterLogs(ctx context.Context, w io.Writer, clusterID string, lines int, follow bool) error {
	if !m.Balancing(clusterID).InUse() {
		return fs.ErrNotExist
	}
	req, err := m.request(ctx, clusterID, RouteLogs, strconv.Itoa(lines), strconv.FormatBool(follow))
	if err != nil {
		return err
	}
	body, err := rpc.Open(m.http, req)
	if err != nil {
		m.holders.Delete(clusterID)
		return rpc.Cause(err)
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	if ctx.Err() != nil {
		return nil // The reader has canceled.
	}
	return err
}

// Balancing returns the control interface of a cluster's router, on whichever edge it runs.
func (m *Manager) Balancing(clusterID string) dataplane.Control { return router{m, clusterID} }

type router struct {
	*Manager
	id string
}

func (r router) config() *dataplane.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clusterConfig(r.id).Router
}

func (r router) InUse() bool { return r.config() != nil }

func (r router) Identity() pki.Pair {
	if c := r.config(); c != nil {
		return c.Identity
	}
	return pki.Pair{}
}

func (r router) Apply(ctx context.Context, c dataplane.Config) error {
	if len(c.Services) == 0 {
		return r.StopRouter(ctx, r.id, c.Block)
	}
	version, err := r.update(ctx, r.id, func(o *ClusterConfig) { o.Router = &c })
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	return r.waitApplied(ctx, r.id, RouteAwaitRouter, version)
}

func (r router) Report(ctx context.Context) (report dataplane.Report, err error) {
	err = r.call(ctx, r.id, RouteReport, &report)
	return report, err
}
