package edge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/forwarding"
	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
)

const recordVersion = 1

// record is all that Remove needs to put the host back.
type record struct {
	Version     int                `json:"version"`
	ServiceID   string             `json:"serviceID"`
	Network     netip.Prefix       `json:"network"`
	Forwarding  *forwarding.Before `json:"forwarding,omitempty"` // nil if it was on without wetdock
	Announced   []announcement     `json:"announced,omitempty"`
	ProxyDelays map[string]string  `json:"proxyDelays,omitempty"` // by link, as they were
}

// Edge keeps one service's rules on the host, which is the network namespace of the calling thread.
type Edge struct {
	dir     string
	accepts atomic.Pointer[hostfirewall.Keeper]

	mu    sync.Mutex // held for a whole Ensure or Remove
	rules nft.Keeper
	udp   map[target]netip.Addr // the translations that all UDP flows follow
}

// New makes an Edge that keeps its records in recordDir.
func New(recordDir string) *Edge { return &Edge{dir: recordDir} }

// Ensure makes the host match c, and restores whatever was flushed or reloaded.
// When nothing changed, it writes nothing and starts no program.
func (e *Edge) Ensure(ctx context.Context, c Config) error {
	if err := c.check(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	old, err := e.load()
	if err != nil {
		return err
	}
	if old.ServiceID != "" && (old.ServiceID != c.ServiceID || old.Network != c.Network) {
		if err := e.remove(ctx, old); err != nil {
			return err
		}
		old = record{}
	}
	return e.ensure(ctx, c, old)
}

func (e *Edge) ensure(ctx context.Context, c Config, r record) error {
	containers, errContainers := forwarding.ContainerBridges()
	host, errHost := Survey(c.ServiceID, c.arrivals())
	before, errForwarding := forwarding.Claim(c.ServiceID, r.Forwarding)
	if err := errors.Join(errContainers, errHost, errForwarding); err != nil {
		return err
	}
	host.Denied = e.keeper(c.ServiceID).Denied(ctx)
	announcements, translations := c.announcements(host), c.translations(host)
	r.Version, r.ServiceID, r.Network, r.Forwarding = recordVersion, c.ServiceID, c.Network, before
	if err := r.intend(announcements); err != nil {
		return err
	}
	if err := atomicfile.WriteJSON(e.recordPath(), r); err != nil {
		return err
	}
	// The rules come before forwarding, so that the routers are at no time without their walls.
	repaired, err := e.rules.Ensure(ctx, c.table(containers, translations))
	if err != nil {
		return fmt.Errorf("load the host's rules: %w", err)
	}
	if err := forwarding.Ensure(ctx, c.ServiceID, r.Forwarding, c.forwarded()...); err != nil {
		return err
	}
	if err := netlink.RouteAdd(r.reservation()); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("reserve %s: %w", r.Network, err)
	}
	// None of these needs another, so one that fails holds up none.
	return errors.Join(
		c.ensureRoutes(host),
		e.ensureAccepts(ctx, c, host, translations),
		r.announce(announcements),
		atomicfile.WriteJSON(e.recordPath(), r),
		e.forgetStaleFlows(c, translations, repaired))
}

// Survey is the function Survey, with the ports that the host's firewall denies.
func (e *Edge) Survey(ctx context.Context, serviceID string, pooled []netipx.IPRange) (Host, error) {
	host, err := Survey(serviceID, pooled)
	host.Denied = e.keeper(serviceID).Denied(ctx)
	return host, err
}

// Loaded tells whether the host has a service's rules, as it does when only the service has restarted.
func Loaded(serviceID string) (bool, error) {
	rules, err := nft.Rules(tablePrefix + serviceID)
	return len(rules) > 0, err
}

// Remove puts the host back, from the record alone. The routers' links should be gone first: it takes their walls away.
func (e *Edge) Remove(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	r, err := e.load()
	if err != nil || r.ServiceID == "" {
		return err
	}
	return e.remove(ctx, r)
}

func (e *Edge) remove(ctx context.Context, r record) error {
	if err := errors.Join(os.RemoveAll(e.firewallNeedsPath()), e.keeper(r.ServiceID).Remove(ctx)); err != nil {
		return err
	}
	e.accepts.Store(nil)
	if err := errors.Join(r.announce(nil), removeRoutes(r.ServiceID)); err != nil {
		return err
	}
	if err := forwarding.Release(ctx, r.ServiceID, r.Forwarding); err != nil {
		return err
	}
	if err := netlink.RouteDel(r.reservation()); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("release %s: %w", r.Network, err)
	}
	if err := nft.Delete(ctx, "inet "+tablePrefix+r.ServiceID); err != nil {
		return fmt.Errorf("remove the host's rules: %w", err)
	}
	return os.Remove(e.recordPath())
}

func (e *Edge) keeper(serviceID string) *hostfirewall.Keeper {
	fresh := hostfirewall.New(e.dir, serviceID)
	e.accepts.CompareAndSwap(nil, fresh)
	return cmp.Or(e.accepts.Load(), fresh)
}

func (e *Edge) recordPath() string { return filepath.Join(e.dir, "edge.json") }

// load gives the zero record if there is none.
func (e *Edge) load() (record, error) {
	var r record
	switch err := atomicfile.ReadJSON(e.recordPath(), &r); {
	case errors.Is(err, fs.ErrNotExist):
		return record{}, nil
	case err != nil:
		return record{}, err
	case r.Version != recordVersion:
		return record{}, fmt.Errorf("%s has format %d, which this wetdock cannot read; use the release that wrote it", e.recordPath(), r.Version)
	case !randomid.Valid(r.ServiceID) || !r.Network.Addr().Is4():
		return record{}, fmt.Errorf("%s is damaged: it names no service or no network", e.recordPath())
	}
	return r, nil
}

// reservation keeps packets for unused blocks off the default route, and shows other programs that the range is taken.
func (r record) reservation() *netlink.Route {
	return &netlink.Route{
		Type:     unix.RTN_UNREACHABLE,
		Dst:      netipx.PrefixIPNet(r.Network),
		Priority: rtnetlink.ReservationMetric(LinkPrefix(r.ServiceID)),
	}
}
