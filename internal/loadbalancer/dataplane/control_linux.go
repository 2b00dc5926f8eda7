package dataplane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

const (
	routeApply  = "POST /apply"
	routeReport = "GET /report"
	// callTimeout gives a process that has just started time to take over.
	callTimeout = 10 * time.Second
)

// Control is how the service controls a router's data plane. See Dir.
type Control interface {
	Identity() pki.Pair
	InUse() bool
	Apply(context.Context, Config) error
	Report(context.Context) (Report, error)
}

// Dir is the directory that a router's data plane shares with the service.
type Dir string

func (d Dir) config() string { return filepath.Join(string(d), "balance.json") }
func (d Dir) socket() string { return filepath.Join(string(d), "balance.sock") }

// Identity returns the identity in the last configuration, or zero if it cannot be read.
func (d Dir) Identity() pki.Pair {
	var c struct{ Identity pki.Pair }
	_ = atomicfile.ReadJSON(d.config(), &c)
	return c.Identity
}

// InUse reports whether the router was ever given a configuration.
func (d Dir) InUse() bool {
	_, err := os.Stat(d.config())
	return !errors.Is(err, fs.ErrNotExist)
}

// Apply returns once c is applied in the router's kernel.
func (d Dir) Apply(ctx context.Context, c Config) error {
	c.Format = configFormat
	text, err := json.Marshal(c)
	if err == nil {
		err = atomicfile.WriteDerived(d.config(), text, 0o600)
	}
	if err != nil {
		return err
	}
	return d.call(ctx, routeApply, nil)
}

// Report asks for the state of the virtual services.
func (d Dir) Report(ctx context.Context) (r Report, err error) {
	err = d.call(ctx, routeReport, &r)
	return r, err
}

func (d Dir) call(ctx context.Context, route string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			for {
				if c, err := unixsock.Dial("unix", d.socket()); err == nil || !pause.For(ctx, 10*time.Millisecond) {
					return c, err
				}
			}
		}}}
	req, err := rpc.NewRequest(ctx, "http://router", route, nil)
	if err == nil {
		err = rpc.Call(client, req, result)
	}
	if err != nil {
		return fmt.Errorf("the cluster's router: %w", rpc.Cause(err))
	}
	return nil
}

func (b *balancer) serve(ctx context.Context) error {
	l, err := unixsock.Listen("unix", b.dir.socket())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	for route, handle := range map[string]func() (any, error){
		routeApply: func() (any, error) { return struct{}{}, b.converge(ctx) },
		routeReport: func() (any, error) {
			b.mu.Lock()
			defer b.mu.Unlock()
			if c := b.config.Load(); c != nil {
				return c.report(b.health)
			}
			return Report{}, nil
		},
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) {
			result, err := handle()
			if err != nil {
				rpc.Fail(w, err)
				return
			}
			_ = json.NewEncoder(w).Encode(result) // The service may have disconnected.
		})
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: callTimeout}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); ctx.Err() == nil {
		return err
	}
	return nil
}
