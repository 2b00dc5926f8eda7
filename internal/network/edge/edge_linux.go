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

const stateVersion = 1

// state is the content of the state file: all that Remove needs to restore the host.
type state struct {
	Version     int                  `json:"version"`
	ServiceID   string               `json:"serviceID"`
	Network     netip.Prefix         `json:"network"`
	Forwarding  *forwarding.Snapshot `json:"forwarding,omitempty"` // nil if it was on without wetdock
	Announced   []announcement       `json:"announced,omitempty"`
	ProxyDelays map[string]string    `json:"proxyDelays,omitempty"` // by link, as they were
}

// Edge maintains one service's rules on the host, which is the network namespace of the calling thread.
type Edge struct {
	dir      string
	firewall atomic.Pointer[hostfirewall.Manager]

	mu    sync.Mutex // held for a whole Ensure or Remove
	rules nft.Syncer
	udp   map[target]netip.Addr // the translations that all UDP flows follow
}

// New creates an Edge that keeps its state files in stateDir.
func New(stateDir string) *Edge { return &Edge{dir: stateDir} }

// Ensure makes the host match c, and restores whatever was flushed or reloaded.
// When nothing has changed, it writes nothing and starts no process.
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
		old = state{}
	}
	return e.ensure(ctx, c, old)
}

func (e *Edge) ensure(ctx context.Context, c Config, r state) error {
	containers, errContainers := forwarding.ContainerBridges()
	host, errHost := Survey(c.ServiceID, c.arrivalRanges())
	before, errForwarding := forwarding.Claim(c.ServiceID, r.Forwarding)
	if err := errors.Join(errContainers, errHost, errForwarding); err != nil {
		return err
	}
	host.Denied = e.hostFirewall(c.ServiceID).Denied(ctx)
	announcements := c.announcements(host)
	translations := c.translations(host)
	r.Version = stateVersion
	r.ServiceID = c.ServiceID
	r.Network = c.Network
	r.Forwarding = before
	if err := r.planAnnouncements(announcements); err != nil {
		return err
	}
	if err := atomicfile.WriteJSON(e.statePath(), r); err != nil {
		return err
	}
	// The rules are loaded before forwarding is enabled, so that the routers are never without isolation.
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
	// These steps are independent, so a failure in one does not block the others.
	return errors.Join(
		c.ensureRoutes(host),
		e.ensureAcceptRules(ctx, c, host, translations),
		r.announce(announcements),
		atomicfile.WriteJSON(e.statePath(), r),
		e.deleteStaleFlows(c, translations, repaired))
}

// Survey is like the function Survey, and adds the ports that the host's firewall denies.
func (e *Edge) Survey(ctx context.Context, serviceID string, pooled []netipx.IPRange) (Host, error) {
	host, err := Survey(serviceID, pooled)
	host.Denied = e.hostFirewall(serviceID).Denied(ctx)
	return host, err
}

// Loaded reports whether the host has a service's rules, as it does when only the service has restarted.
func Loaded(serviceID string) (bool, error) {
	rules, err := nft.Rules(tablePrefix + serviceID)
	return len(rules) > 0, err
}

// Remove restores the host, using only the state file. Delete the routers' links first, because this removes their isolation.
func (e *Edge) Remove(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	r, err := e.load()
	if err != nil || r.ServiceID == "" {
		return err
	}
	return e.remove(ctx, r)
}

func (e *Edge) remove(ctx context.Context, r state) error {
	if err := errors.Join(os.RemoveAll(e.firewallNeedsPath()), e.hostFirewall(r.ServiceID).Remove(ctx)); err != nil {
		return err
	}
	e.firewall.Store(nil)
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
	return os.Remove(e.statePath())
}

func (e *Edge) hostFirewall(serviceID string) *hostfirewall.Manager {
	fresh := hostfirewall.New(e.dir, serviceID)
	e.firewall.CompareAndSwap(nil, fresh)
	return cmp.Or(e.firewall.Load(), fresh)
}

func (e *Edge) statePath() string { return filepath.Join(e.dir, "edge.json") }

// load returns the zero state if there is no state file.
func (e *Edge) load() (state, error) {
	var r state
	switch err := atomicfile.ReadJSON(e.statePath(), &r); {
	case errors.Is(err, fs.ErrNotExist):
		return state{}, nil
	case err != nil:
		return state{}, err
	case r.Version != stateVersion:
		return state{}, fmt.Errorf("%s has format %d, which this wetdock cannot read; use the release that wrote it", e.statePath(), r.Version)
	case !randomid.Valid(r.ServiceID) || !r.Network.Addr().Is4():
		return state{}, fmt.Errorf("%s is damaged: it names no service or no network", e.statePath())
	}
	return r, nil
}

// reservation keeps packets for unused blocks off the default route, and shows other programs that the range is taken.
func (r state) reservation() *netlink.Route {
	return &netlink.Route{
		Type:     unix.RTN_UNREACHABLE,
		Dst:      netipx.PrefixIPNet(r.Network),
		Priority: rtnetlink.ReservationMetric(LinkPrefix(r.ServiceID)),
	}
}
