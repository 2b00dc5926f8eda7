package cgroup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	slice = "system.slice"
	// scopeStopTimeout is the longest that a scope holds up the host's shutdown.
	scopeStopTimeout = 15 * time.Second
	systemdTimeout   = 2 * time.Minute
)

// underSystemd reports whether systemd is init, and shares this process's PID and cgroup namespaces.
func underSystemd() bool {
	if _, err := os.Stat("/run/systemd/system"); err != nil || read("/proc/1", "comm") != "systemd" {
		return false
	}
	for _, kind := range []string{"pid", "cgroup"} {
		ours, err := os.Readlink("/proc/self/ns/" + kind)
		theirs, _ := os.Readlink("/proc/1/ns/" + kind)
		if err != nil || ours != theirs {
			return false
		}
	}
	return true
}

// planScope works out from systemd's own cgroups where it will put a scope.
func planScope(name string, ofSystemd []hierarchy) Group {
	g := Group{Name: name, Scope: true}
	for _, h := range ofSystemd {
		top := strings.TrimSuffix(h.dir, "/init.scope")
		path := filepath.Join(top, name)
		if first, _, _ := strings.Cut(h.controllers, ","); first == "" || listContains("name=systemd,cpu,cpuacct,blkio,memory,devices,pids", first) {
			path = filepath.Join(top, slice, g.unit())
		}
		g.Dirs = append(g.Dirs, Dir{h.controllers, path})
	}
	return g
}

func (g Group) unit() string { return g.Name + ".scope" }

func (g Group) startScope(ctx context.Context, pid int, limits Limits) error {
	properties := append(limitProperties(limits),
		systemd.PropDescription(g.Name),
		systemd.PropSlice(slice),
		systemd.PropPids(uint32(pid)),
		property("Delegate", true),
		property("CollectMode", "inactive-or-failed"),
		property("TimeoutStopUSec", uint64(scopeStopTimeout.Microseconds())),
	)
	if g.dirOf("blkio").Controllers != "" {
		properties = append(properties, property("BlockIOAccounting", true)) // Delegate leaves this v1 hierarchy out.
	}
	return g.callSystemd(ctx, "start", func(ctx context.Context, c *systemd.Conn) error {
		result := make(chan string, 1)
		// With "fail", nothing starts once the host is shutting down.
		if _, err := c.StartTransientUnitContext(ctx, g.unit(), "fail", properties, result); err != nil {
			return err
		}
		return awaitJob(ctx, result)
	})
}

func (g Group) limitScope(ctx context.Context, limits Limits) error {
	return g.callSystemd(ctx, "limit", func(ctx context.Context, c *systemd.Conn) error {
		return c.SetUnitPropertiesContext(ctx, g.unit(), true, limitProperties(limits)...)
	})
}

// stopScope frees the unit's name now; systemd may otherwise never notice that the scope is empty.
func (g Group) stopScope(ctx context.Context) error {
	return g.callSystemd(ctx, "stop", func(ctx context.Context, c *systemd.Conn) error {
		result := make(chan string, 1)
		_, err := c.StopUnitContext(ctx, g.unit(), "replace", result)
		if dbusErr, ok := errors.AsType[dbus.Error](err); ok && dbusErr.Name == "org.freedesktop.systemd1.NoSuchUnit" {
			return nil
		}
		if err != nil {
			return err
		}
		return awaitJob(ctx, result)
	})
}

// callSystemd uses systemd's private socket, because a minimal host has no D-Bus daemon.
func (g Group) callSystemd(ctx context.Context, verb string, request func(context.Context, *systemd.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	c, err := systemd.NewSystemdConnectionContext(ctx)
	if err == nil {
		defer c.Close()
		err = request(ctx, c)
	}
	if err != nil {
		return fmt.Errorf("ask systemd to %s %s: %w", verb, g.unit(), err)
	}
	return nil
}

func awaitJob(ctx context.Context, result <-chan string) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case r := <-result:
		if r != "done" {
			return fmt.Errorf("the job ended as %q; see journalctl", r)
		}
		return nil
	}
}

func limitProperties(l Limits) []systemd.Property {
	limit := func(name string, n int64) systemd.Property {
		if n == 0 {
			return property(name, uint64(math.MaxUint64))
		}
		return property(name, uint64(n))
	}
	swap := uint64(math.MaxUint64)
	if l.MemoryBytes > 0 {
		swap = 0
	}
	return []systemd.Property{
		limit("MemoryMax", l.MemoryBytes), property("MemorySwapMax", swap), limit("CPUQuotaPerSecUSec", l.MilliCPU*1000),
		limit("TasksMax", l.Pids),
	}
}

func property(name string, value any) systemd.Property {
	return systemd.Property{Name: name, Value: dbus.MakeVariant(value)}
}
