package hostfirewall

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// errNotIPTables means that iptables cannot handle a table that has iptables' names, so it must be changed with nft.
var errNotIPTables = errors.New("iptables cannot read the table")

// filterTable is one of the up to four filter tables that a host has through iptables.
type filterTable struct{ ipv6, legacy bool }

// legacyTables asks the kernel, because merely listing a table with iptables-legacy creates it.
func legacyTables() []filterTable {
	var tables []filterTable
	for _, t := range []filterTable{{legacy: true}, {legacy: true, ipv6: true}} {
		file := "/proc/thread-self/net/ip_tables_names"
		if t.ipv6 {
			file = "/proc/thread-self/net/ip6_tables_names"
		}
		if names, err := os.ReadFile(file); err == nil && slices.Contains(strings.Fields(string(names)), "filter") {
			tables = append(tables, t)
		}
	}
	return tables
}

// findBinary finds the iptables binary for the table's back end. Some distributions ship only one, under the plain name.
func (t filterTable) findBinary(ctx context.Context) (string, bool) {
	plain, suffix := "iptables", "-nft"
	if t.ipv6 {
		plain = "ip6tables"
	}
	if t.legacy {
		suffix = "-legacy"
	}
	if _, err := exec.LookPath(plain + suffix); err == nil {
		return plain + suffix, true
	}
	version, err := run(ctx, "", plain, "--version")
	return plain, err == nil && strings.Contains(version, "nf_tables") != t.legacy
}

func (t filterTable) read(ctx context.Context) (*firewall, error) {
	binary, found := t.findBinary(ctx)
	switch {
	case !found && t.legacy:
		return newFirewall(t.ipv6), nil // Without the binary, it is unknown whether the table drops anything.
	case !found:
		return nil, errNotIPTables
	}
	listing, err := run(ctx, "", binary, "--wait", "--list-rules")
	if !t.legacy && holdsNativeRules(listing, err) {
		return nil, errNotIPTables
	}
	if err != nil {
		return nil, err
	}
	f := parseListing(listing, t.ipv6)
	f.readSet = readIPSet
	f.write = func(ctx context.Context, stale []entry, added []insertion) error {
		_, err := run(ctx, restoreScript(stale, added), binary+"-restore", "--wait", "--noflush")
		return err
	}
	return f, nil
}

// holdsNativeRules reports whether iptables-nft gave up on rules that were written with nft, such as Tailscale's.
// Its message differs by version and rule. A transient failure must not count, because adding native rules would make
// the table unreadable for Docker and ufw.
func holdsNativeRules(listing string, err error) bool {
	const resourceProblem = 4
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.Exited() && exit.ExitCode() != resourceProblem
	}
	return strings.Contains(listing, "is incompatible")
}
