package agent

import (
	"context"
	"log/slog"
	"net/netip"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/network/hostdns"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const resolvConf = "/etc/resolv.conf"

// inspectHost finds out what the node's programs must know about the machine. It is called once.
func (a *applier) inspectHost(ctx context.Context, c *agentapi.MachineConfig) (*node.Host, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return nil, err
	}
	host := &node.Host{
		Dir: a.dir, Systemd: systemd.Booted(), RestrictOOMScore: !preflight.CanLowerOOMScore(), ResolvConf: resolvConf,
		MilliCPU: int64(runtime.NumCPU()) * 1000, MemoryBytes: int64(info.Totalram) * int64(info.Unit),
	}
	var err error
	host.StandardSocket, err = node.LinkStandardPaths(a.dir, c.Local)
	if err != nil {
		return nil, err
	}
	if c.Local {
		return host, nil
	}
	if _, err := preflight.RaiseLimits(a.dir.Host(), 1); err != nil {
		return nil, err
	}
	resolver, err := dns.ClientConfigFromFile(resolvConf)
	if err != nil {
		resolver = &dns.ClientConfig{}
	}
	if len(resolver.Servers) > 0 && !slices.ContainsFunc(resolver.Servers, unreachableForPods) {
		return host, nil
	}
	// Pods ask the agent, which asks the machine's own resolver.
	host.ResolvConf = filepath.Join(a.dir.Config(), "resolv.conf")
	text := "nameserver " + c.Address.String() + "\n"
	if len(resolver.Search) > 0 {
		text += "search " + strings.Join(resolver.Search, " ") + "\n"
	}
	if err := atomicfile.WriteDerived(host.ResolvConf, []byte(text), 0o644); err != nil {
		return nil, err
	}
	a.group.Go(func() error {
		if err := hostdns.Serve(ctx, netip.AddrPortFrom(c.Address, 53)); err != nil && ctx.Err() == nil {
			slog.Warn("pods will ask whatever holds port 53", "error", err)
		}
		return nil
	})
	return host, nil
}

func unreachableForPods(server string) bool {
	addr, err := netip.ParseAddr(server)
	return err != nil || !addr.Is4() || !addr.IsGlobalUnicast() || ipam.IsMetadata(addr)
}
