package dataplane

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/nft"
)

// resyncInterval bounds how long a deleted rule or route stays missing.
const resyncInterval = 2 * time.Second

type balancer struct {
	dir     Dir
	ctx     context.Context // of the probes and the relay
	monitor *monitor
	config  atomic.Pointer[Config] // nil until there is one

	mu     sync.Mutex // held while the kernel is changed
	text   []byte     // of the config
	relay  *relay     // nil while no joined machine is a backend
	rules  nft.Syncer
	health health // the health that the rules reflect
}

// Run balances connections in the process's network namespace, following the configuration in dir, until ctx is
// canceled. The rules then stay in place and keep working without health checks.
func Run(ctx context.Context, dir Dir) error {
	g, ctx := errgroup.WithContext(ctx)
	changed := make(chan struct{}, 1)
	b := &balancer{dir: dir, ctx: ctx, monitor: newMonitor(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})}
	b.takeOver(ctx)
	g.Go(func() error { return b.serve(ctx) })
	g.Go(func() error {
		for lastError := ""; ; {
			if err := b.converge(ctx); err == nil {
				lastError = ""
			} else if ctx.Err() == nil && err.Error() != lastError {
				lastError = err.Error()
				slog.Warn("cannot update the load balancers", "error", err)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-changed:
			case <-time.After(resyncInterval):
			}
		}
	})
	err := g.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.relay != nil {
		b.relay.close()
	}
	b.monitor.probing.Wait()
	return err
}

// takeOver leaves an earlier process's rules alone until every probe has a result.
func (b *balancer) takeOver(ctx context.Context) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if rules, _ := nft.Rules(tableName); len(rules) == 0 { // Whatever fails here fails again in converge, and is logged there.
		return
	}
	for {
		_, h, err := b.prepare()
		if err != nil || !slices.Contains(slices.Collect(maps.Values(h)), unknown) || !pause.For(ctx, firstProbeInterval) {
			return
		}
	}
}

// converge makes the kernel match the configuration and the nodes' health.
func (b *balancer) converge(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.ctx.Err(); err != nil {
		return err
	}
	c, h, err := b.prepare()
	if c == nil {
		return err
	}
	if _, failure := b.rules.Ensure(ctx, c.table(h)); failure != nil {
		return errors.Join(err, fmt.Errorf("load the router's rules: %w", failure))
	}
	for target, was := range b.health {
		if now := h[target]; (was == passing || was == restarting) && now != was && now != passing {
			if failure := c.deleteStaleFlows(h); failure != nil {
				return errors.Join(err, failure)
			}
			break
		}
	}
	b.health = h
	return err
}

// prepare reads the configuration, and starts what the rules depend on. With an error, it still returns what it can.
func (b *balancer) prepare() (*Config, health, error) {
	err := b.load()
	c := b.config.Load()
	if c == nil {
		return nil, nil, err
	}
	relay, errRelay := b.ensureRelay(c)
	return c, b.monitor.watch(b.ctx, c.probeTargets()), errors.Join(err, errRelay, c.ensureRoutes(relay))
}

func (b *balancer) load() error {
	text, err := os.ReadFile(b.dir.config())
	if errors.Is(err, fs.ErrNotExist) || err == nil && b.text != nil && bytes.Equal(text, b.text) {
		return nil
	}
	var c Config
	if err == nil {
		err = json.Unmarshal(text, &c)
	}
	if err == nil && c.Format != configFormat {
		err = fmt.Errorf("it has format %d, not %d", c.Format, configFormat)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", b.dir.config(), err)
	}
	old := b.config.Swap(&c)
	if b.relay != nil && old.FrontDoor != c.FrontDoor {
		b.relay.close()
		b.relay = nil
	}
	b.text = text
	return nil
}

// ensureRelay returns the index of the relay's link, or zero if none is needed.
func (b *balancer) ensureRelay(c *Config) (index int, err error) {
	needed := len(c.Services) > 0 && slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Joined })
	if b.relay != nil && (!needed || !b.relay.intact()) {
		b.relay.close()
		b.relay = nil
	}
	if b.relay == nil && needed {
		b.relay, err = startRelay(b.ctx, func() Config { return *b.config.Load() })
	}
	if b.relay == nil {
		return 0, err
	}
	return b.relay.index, nil
}
