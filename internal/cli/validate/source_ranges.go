package validate

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/cli/clierr"
)

// maxSourceRanges is the management API's limit.
const maxSourceRanges = 64

// SourceRanges parses a flag's ranges and single addresses.
func SourceRanges(flag string, texts []string) (ranges []string, _ error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		p, err := netip.ParsePrefix(text)
		if addr, notAddr := netip.ParseAddr(text); notAddr == nil {
			p, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		switch {
		case err != nil || p.Addr().Is4In6():
			return nil, clierr.Usagef("--%s: %q is not a range such as 192.0.2.0/24, or an address", flag, text)
		case p != p.Masked():
			return nil, clierr.Usagef("--%s: %v is ambiguous; write %v for the range, or %v for the address", flag, p, p.Masked(), p.Addr())
		case !slices.Contains(ranges, p.String()):
			ranges = append(ranges, p.String())
		}
	}
	if len(ranges) > maxSourceRanges {
		return nil, clierr.Usagef("--%s has %d ranges; give at most %d", flag, len(ranges), maxSourceRanges)
	}
	return ranges, nil
}
