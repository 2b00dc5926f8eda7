package edge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
)

const firewallNeedsVersion = 1

// firewallNeeds is the part of the last Ensure that depends on the host's firewall.
type firewallNeeds struct {
	Version   int                 `json:"version"`
	ServiceID string              `json:"serviceID"`
	Accepts   []hostfirewall.Rule `json:"accepts"`
	// HostPorts are the ports of the host's own addresses that lead to load balancers.
	HostPorts []Listener `json:"hostPorts,omitempty"`
}

func (e *Edge) firewallNeedsPath() string { return filepath.Join(e.dir, "firewall-needs.json") }

func (e *Edge) ensureAcceptRules(ctx context.Context, c Config, host Host, translations map[target]netip.Addr) error {
	needs := firewallNeeds{Version: firewallNeedsVersion, ServiceID: c.ServiceID, Accepts: c.acceptRules()}
	for _, s := range c.Services {
		for _, p := range s.Ports {
			if translations[target{s.ArrivalAddress(), p.Port}].IsValid() && host.Owns(s.ArrivalAddress()) {
				needs.HostPorts = append(needs.HostPorts, Listener{Address: s.ArrivalAddress(), Port: p.Port})
			}
		}
	}
	slices.SortFunc(needs.HostPorts, func(a, b Listener) int { return strings.Compare(a.key(), b.key()) })
	data, err := json.Marshal(needs)
	if err == nil {
		err = atomicfile.WriteDerived(e.firewallNeedsPath(), data, 0o600)
	}
	if err != nil { // A full disk must not keep the service from starting, and a stale list must not reopen anything.
		os.Remove(e.firewallNeedsPath())
	}
	return e.hostFirewall(c.ServiceID).Ensure(ctx, needs.Accepts)
}

func (l Listener) key() string { return target{l.Address, l.Port}.key() }

// FollowFirewall reapplies the result of another process's last Ensure to the host's current firewall. A load balancer
// port that it closes stays closed until the next Ensure. It does nothing before the first Ensure or after Remove.
func (e *Edge) FollowFirewall(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var needs firewallNeeds
	switch err := atomicfile.ReadJSON(e.firewallNeedsPath(), &needs); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case needs.Version != firewallNeedsVersion || !randomid.Valid(needs.ServiceID):
		return fmt.Errorf("this wetdock cannot read %s; start the service, which writes it again", e.firewallNeedsPath())
	}
	return errors.Join(e.hostFirewall(needs.ServiceID).Ensure(ctx, needs.Accepts), e.closeDeniedPorts(ctx, needs))
}

func (e *Edge) closeDeniedPorts(ctx context.Context, needs firewallNeeds) error {
	denied := e.hostFirewall(needs.ServiceID).Denied(ctx)
	closed := slices.DeleteFunc(needs.HostPorts, func(l Listener) bool { return !denied(l.Port.protocol(), l.Port.Number) })
	if len(closed) == 0 {
		return nil
	}
	table := tablePrefix + needs.ServiceID
	loaded, err := nft.Elements(table, "translate")
	var keys []string
	for _, l := range closed {
		if slices.ContainsFunc(loaded, func(e nft.LoadedElement) bool { return strings.HasPrefix(e.Comment, l.key()+" : ") }) {
			keys = append(keys, l.key())
		}
	}
	if err != nil || len(keys) == 0 {
		return err
	}
	return nft.Run(ctx, fmt.Sprintf("delete element inet %s translate { %s }\n", table, strings.Join(slices.Compact(keys), ", ")))
}
