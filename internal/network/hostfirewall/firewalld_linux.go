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
	// firewalldTable shows that firewalld guards this very network namespace; its bus answers in all of them.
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

func (k *Keeper) convergeFirewalld(ctx context.Context) error {
	// firewall-cmd is slow, and other programs change their own tables often.
	fingerprint, err := nft.Fingerprint(firewalldTable)
	if err != nil || fingerprint == "" || fingerprint == k.firewalld {
		return err
	}
	err = k.convergeZones(ctx)
	if status := exitStatus(err); err != nil && status != notRunning && !errors.Is(err, exec.ErrNotFound) {
		return err
	} else if err != nil && len(k.rules) > 0 {
		return fmt.Errorf("firewalld's rules are loaded, but it does not answer; start it, or delete the table inet firewalld: %w", err)
	}
	k.firewalld = fingerprint
	return nil
}

func (k *Keeper) convergeZones(ctx context.Context) error {
	r, err := k.load()
	if err != nil {
		return err
	}
	var zones []string
	if slices.ContainsFunc(k.rules, Rule.opensPort) {
		if zones, err = zonesInUse(ctx); err != nil {
			return err
		}
	}
	var rules []Rule
	for _, rule := range k.rules {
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
		if err := atomicfile.WriteJSON(k.path, r); err != nil {
			return err
		}
	}
	for _, e := range wanted {
		// An entry that the operator made is not recorded, and so never removed.
		if present, err := e.present(ctx); err != nil {
			return err
		} else if present {
			continue
		}
		if !slices.Contains(r.Firewalld, e) {
			r.Firewalld = append(r.Firewalld, e)
			if err := atomicfile.WriteJSON(k.path, r); err != nil {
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

// zoneEntries comes as near to rules as firewalld allows at run time, where no zone or policy can be made:
// their links are trusted, and their ports open in the zones in use. It accepts loopback and known connections by itself.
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
			if e := (zoneEntry{trustedZone, "interface", plus(r.In)}); !slices.Contains(entries, e) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// zonesInUse are the default zone and the active ones, but for those that accept or refuse everything on purpose.
func zonesInUse(ctx context.Context) ([]string, error) {
	var zones []string
	for _, question := range []string{"--get-default-zone", "--get-active-zones"} {
		out, err := run(ctx, "", "firewall-cmd", question)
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
