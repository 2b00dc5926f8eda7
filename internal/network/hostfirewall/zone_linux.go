package hostfirewall

import (
	"context"
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// Firewalld describes whether firewalld guards the host. If so, it admits everything that arrives on the links that rules name.
type Firewalld struct {
	Loaded bool
	// Open is what the operator admits: the default zone's ports, services and rich rules, and trusted sources.
	Open []Opening
}

// Opening admits a source to some ports. A zero Source is everyone, and without a Protocol every port is open.
type Opening struct {
	Source   netip.Prefix
	Protocol string
	Ports    string // such as "9100" or "8000-8100"
}

var (
	richAccept = regexp.MustCompile(`(?m)^\s*rule(.*) port port="([\d-]+)" protocol="(tcp|udp|sctp)".* accept`)
	richSource = regexp.MustCompile(` source address="([^"]*)"`)
	zonePort   = regexp.MustCompile(`(\d+(?:-\d+)?)/(tcp|udp|sctp)`)
	portsLine  = regexp.MustCompile(`(?m)^\s*ports:.*`)
)

// Firewalld queries firewalld only after its table has changed. If firewalld does not answer, nothing counts as open,
// and Ensure reports why.
func (m *Manager) Firewalld(ctx context.Context) Firewalld {
	m.mu.Lock()
	defer m.mu.Unlock()
	fingerprint, err := nft.Fingerprint(firewalldTable)
	if err != nil || fingerprint == m.zoneFingerprint {
		return m.zone
	}
	m.zone = Firewalld{Loaded: fingerprint != ""}
	if m.zone.Loaded {
		m.zone.Open, err = readOpenings(ctx)
	}
	if err == nil {
		m.zoneFingerprint = fingerprint
	}
	return m.zone
}

func readOpenings(ctx context.Context) (all []Opening, err error) {
	query := func(args ...string) string {
		out, failure := run(ctx, "", "firewall-cmd", args...)
		err = errors.Join(err, failure)
		return out
	}
	ports := []string{query("--list-ports")}
	for service := range strings.FieldsSeq(query("--list-services")) {
		ports = append(ports, portsLine.FindString(query("--info-service="+service)))
	}
	for _, found := range zonePort.FindAllStringSubmatch(strings.Join(ports, " "), -1) {
		all = append(all, Opening{Protocol: found[2], Ports: found[1]})
	}
	for _, found := range richAccept.FindAllStringSubmatch(query("--list-rich-rules"), -1) {
		o := Opening{Protocol: found[3], Ports: found[2]}
		if source := richSource.FindStringSubmatch(found[1]); source != nil {
			o.Source = parseSource(source[1])
		}
		if o.Source.IsValid() || !strings.Contains(found[1], " source ") {
			all = append(all, o)
		}
	}
	for text := range strings.FieldsSeq(query("--zone="+trustedZone, "--list-sources")) {
		if source := parseSource(text); source.IsValid() {
			all = append(all, Opening{Source: source})
		}
	}
	return all, err
}

// withZonesAsBans rewrites firewalld's table, so that the sources of the zones drop and block count as banned, and
// those of other zones do not. firewalld 2 ends each zone with a rule that drops its sources, which is only its default.
func withZonesAsBans(f *firewall) *firewall {
	for chain, entries := range f.chains {
		for i, e := range entries {
			bySource := slices.ContainsFunc(e.conditions, condition.namesSources)
			switch {
			case bySource && (e.target == "filter_IN_drop" || e.target == "filter_IN_block"):
				entries[i].verdict, entries[i].target = drop, ""
			case chain == "filter_INPUT_POLICIES" && e.verdict == drop:
				entries[i].verdict = accept
			}
		}
	}
	return f
}
