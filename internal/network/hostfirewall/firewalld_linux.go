package hostfirewall

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/nft"
)

const (
	// firewalldTable shows that firewalld guards this particular network namespace; its D-Bus service answers in all of them.
	firewalldTable = "firewalld"
	trustedZone    = "trusted"
	notRunning     = 252 // an exit status of firewall-cmd
)

// zoneEntry is a link or a port in a zone of firewalld's runtime configuration.
type zoneEntry struct {
	Zone  string `json:"zone"`
	Kind  string `json:"kind"` // "interface" or "port"
	Value string `json:"value"`
}

func (m *Manager) convergeFirewalld(ctx context.Context) error {
	// firewall-cmd is slow, and other programs change their own tables often.
	fingerprint, err := nft.Fingerprint(firewalldTable)
	if err != nil || fingerprint == "" || fingerprint == m.firewalldFingerprint {
		return err
	}
	err = m.convergeZones(ctx)
	if status := exitStatus(err); err != nil && status != notRunning && !errors.Is(err, exec.ErrNotFound) {
		return err
	} else if err != nil && len(m.rules) > 0 {
		return fmt.Errorf("firewalld's rules are loaded, but it does not answer; start it, or delete the table inet firewalld: %w", err)
	}
	m.firewalldFingerprint = fingerprint
	return nil
}

func (m *Manager) convergeZones(ctx context.Context) error {
	r, err := m.load()
	if err != nil {
		return err
	}
	var zones []string
	if slices.ContainsFunc(m.rules, Rule.opensPort) {
		if zones, err = zonesInUse(ctx); err != nil {
			return err
		}
	}
	var rules []Rule
	for _, rule := range m.rules {
		if managed, err := managedInZones(ctx, rule, zones, r.Firewalld); err != nil {
			return err
		} else if !managed {
			rules = append(rules, rule)
		}
	}
	wanted := zoneEntries(rules, zones)
	for _, e := range slices.Clone(r.Firewalld) {
		if slices.Contains(wanted, e) {
			continue
		}
		if err := e.remove(ctx); err != nil {
			return err
		}
		r.Firewalld = slices.DeleteFunc(r.Firewalld, func(other zoneEntry) bool { return other == e })
		if err := atomicfile.WriteJSON(m.path, r); err != nil {
			return err
		}
	}
	for _, e := range wanted {
		// An entry that the operator added is not saved in the state file, and so is never removed.
		if present, err := e.present(ctx); err != nil {
			return err
		} else if present {
			continue
		}
		if !slices.Contains(r.Firewalld, e) {
			r.Firewalld = append(r.Firewalld, e)
			if err := atomicfile.WriteJSON(m.path, r); err != nil {
				return err
			}
		}
		if err := e.do(ctx, "add"); err != nil {
			return err
		}
	}
	return nil
}

// managedInZones reports whether the operator has opened a rule's port in some zone, or named it in a rich rule that accepts.
func managedInZones(ctx context.Context, r Rule, zones []string, own []zoneEntry) (bool, error) {
	if !r.opensPort() {
		return false, nil
	}
	for _, e := range zoneEntries([]Rule{r}, zones) {
		if present, err := e.present(ctx); err != nil || present && !slices.Contains(own, e) {
			return present, err
		}
		rich, err := run(ctx, "", "firewall-cmd", "--zone="+e.Zone, "--list-rich-rules")
		if err != nil {
			return false, err
		}
		for _, found := range richAccept.FindAllStringSubmatch(rich, -1) {
			if (entry{ports: parsePorts(found[2:3]), protocols: found[3:]}).namesPort(r) {
				return true, nil
			}
		}
	}
	return false, nil
}

// zoneEntries approximates rules as closely as firewalld allows at run time, when no zone or policy can be created:
// their links are trusted, and their ports are opened in the zones in use. firewalld accepts loopback and established
// connections by itself.
func zoneEntries(rules []Rule, zones []string) []zoneEntry {
	var entries []zoneEntry
	for _, r := range rules {
		covered := slices.ContainsFunc(rules, func(other Rule) bool {
			start, wild := strings.CutSuffix(other.In, "*")
			return wild && !other.Established && other.In != r.In && strings.HasPrefix(r.In, start)
		})
		switch {
		case r.opensPort():
			for _, zone := range zones {
				entries = append(entries, zoneEntry{zone, "port", fmt.Sprintf("%d/%s", r.Port, r.Protocol)})
			}
		case r.In != "" && r.In != "lo" && !r.Established && !covered:
			if e := (zoneEntry{trustedZone, "interface", withPlusWildcard(r.In)}); !slices.Contains(entries, e) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// zonesInUse returns the default zone and the active ones, except those that deliberately accept or refuse everything.
func zonesInUse(ctx context.Context) ([]string, error) {
	var zones []string
	for _, flag := range []string{"--get-default-zone", "--get-active-zones"} {
		out, err := run(ctx, "", "firewall-cmd", flag)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out) {
			// A zone's links and sources are indented, and its name may be followed by a remark.
			zone, _, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
			if zone != "" && !slices.Contains(zones, zone) && !slices.Contains([]string{trustedZone, "block", "drop"}, zone) {
				zones = append(zones, zone)
			}
		}
	}
	return zones, nil
}

func (e zoneEntry) present(ctx context.Context) (bool, error) {
	err := e.do(ctx, "query")
	if exitStatus(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

func (e zoneEntry) remove(ctx context.Context) error {
	const invalidZone = 112
	present, err := e.present(ctx)
	if exitStatus(err) == invalidZone {
		return nil
	}
	if !present {
		return err
	}
	return e.do(ctx, "remove")
}

func (e zoneEntry) do(ctx context.Context, verb string) error {
	_, err := run(ctx, "", "firewall-cmd", "--zone="+e.Zone, fmt.Sprintf("--%s-%s=%s", verb, e.Kind, e.Value))
	return err
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}
