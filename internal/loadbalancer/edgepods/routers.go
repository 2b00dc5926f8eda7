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
func (f *Fleet) FrontDoor() string { return f.Door }

// EnsureRouter has nothing to do: an edge starts a router for each order that has one.
func (*Fleet) EnsureRouter(context.Context, string, netip.Prefix) error { return nil }

// StopRouter does not wait for the edge.
func (f *Fleet) StopRouter(ctx context.Context, clusterID string, _ netip.Prefix) error {
	_, err := f.edit(ctx, clusterID, func(o *Order) { o.Router = nil })
	return err
}

// Remove deletes a cluster's order, whether or not an edge answers.
func (f *Fleet) Remove(ctx context.Context, clusterID string) error {
	for {
		if version, err := f.edit(ctx, clusterID, func(o *Order) { o.Router, o.Services = nil, nil }); version == "" {
			return err
		}
	}
}

func (f *Fleet) edit(ctx context.Context, id string, edit func(*Order)) (version string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.reread(ctx); err != nil {
		return "", err
	}
	return f.change(ctx, id, edit)
}

// RouterLogs writes what a cluster's router has logged since it came to the edge that it is on.
func (f *Fleet) RouterLogs(ctx context.Context, w io.Writer, clusterID string, lines int, follow bool) error {
	if !f.Balancing(clusterID).InUse() {
		return fs.ErrNotExist
	}
	req, err := f.request(ctx, clusterID, RouteLogs, strconv.Itoa(lines), strconv.FormatBool(follow))
	if err != nil {
		return err
	}
	body, err := rpc.Open(f.http, req)
	if err != nil {
		f.holders.Delete(clusterID)
		return rpc.Cause(err)
	}
	defer body.Close()
	if _, err = io.Copy(w, body); ctx.Err() != nil {
		return nil // The reader has had enough.
	}
	return err
}

// Balancing leads to a cluster's router, on whichever edge it is.
func (f *Fleet) Balancing(clusterID string) dataplane.Control { return router{f, clusterID} }

type router struct {
	*Fleet
	id string
}

func (r router) given() *dataplane.Config {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.order(r.id).Router
}

func (r router) InUse() bool { return r.given() != nil }

func (r router) Identity() pki.Pair {
	if c := r.given(); c != nil {
		return c.Identity
	}
	return pki.Pair{}
}

func (r router) Apply(ctx context.Context, c dataplane.Config) error {
	if len(c.Services) == 0 {
		return r.StopRouter(ctx, r.id, c.Block)
	}
	version, err := r.edit(ctx, r.id, func(o *Order) { o.Router = &c })
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, awaitTime)
	defer cancel()
	return r.await(ctx, r.id, RouteAwaitRouter, version)
}

func (r router) Report(ctx context.Context) (report dataplane.Report, err error) {
	err = r.call(ctx, r.id, RouteReport, &report)
	return report, err
}
