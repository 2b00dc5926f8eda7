package validation

import (
	"fmt"
	"net/netip"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire"
)

type takenRange struct {
	prefix netip.Prefix
	what   string
}

// chooseRanges accepts the spec's ranges if they overlap nothing, and picks those that the spec omits.
func chooseRanges(n v1.Network, network netip.Prefix, routed []netip.Prefix) (pods, services netip.Prefix, err error) {
	taken := []takenRange{
		{network, "the service's network"},
		{netip.PrefixFrom(wire.NodeAPI.Addr(), 32), "the nodes' address for the API server"},
		{netip.MustParsePrefix("0.0.0.0/8"), "a reserved range"},
		{netip.MustParsePrefix("127.0.0.0/8"), "loopback"},
		{netip.MustParsePrefix("169.254.0.0/16"), "the link-local range"},
		{netip.MustParsePrefix("224.0.0.0/4"), "multicast"},
	}
	for _, r := range routed {
		taken = append(taken, takenRange{r, "which the host routes"})
	}
	for _, given := range []struct {
		field, text string
		into        *netip.Prefix
	}{{"podRange", n.PodRange, &pods}, {"serviceRange", n.ServiceRange, &services}} {
		if given.text == "" {
			continue
		}
		path := specPath.Child("network", given.field)
		*given.into, err = netip.ParsePrefix(given.text)
		if err != nil {
			return pods, services, fmt.Errorf("%s: %q is not a CIDR range; write it like 10.244.0.0/16", path, given.text)
		}
		if i := slices.IndexFunc(taken, func(t takenRange) bool { return t.prefix.Overlaps(*given.into) }); i >= 0 {
			return pods, services, fmt.Errorf("%s: %s overlaps %s, %s; choose another range", path, given.text, taken[i].prefix, taken[i].what)
		}
		taken = append(taken, takenRange{*given.into, path.String()})
	}
	if pods.IsValid() && services.IsValid() {
		return pods, services, nil
	}
	var prefixes []netip.Prefix
	for _, t := range taken {
		prefixes = append(prefixes, t.prefix)
	}
	freePods, freeServices, err := ipam.PickRanges(prefixes)
	if !pods.IsValid() {
		pods = freePods
	}
	if !services.IsValid() {
		services = freeServices
	}
	return pods, services, err
}

func checkPodRangeSize(spec v1.ClusterSpec, pods netip.Prefix) error {
	if room := 1 << max(24-pods.Bits(), 0); int(spec.Nodes+spec.JoinedNodes) > room {
		return fmt.Errorf("spec.nodes: the pod range %s has room for %d, since each node takes a /24; ask for fewer nodes, or a wider spec.network.podRange",
			pods, room)
	}
	return nil
}

func (v *Validator) rangesFor(c *v1.Cluster) (pods, services netip.Prefix, err error) {
	if ranges, err := management.RangesOf(c); err == nil {
		return ranges.Pods, ranges.Services, checkPodRangeSize(c.Spec, ranges.Pods)
	}
	routed, err := v.Host.Routed()
	if err != nil {
		return pods, services, hostError{err}
	}
	pods, services, err = chooseRanges(c.Spec.Network, v.Network, routed)
	if err != nil {
		return pods, services, err
	}
	return pods, services, checkPodRangeSize(c.Spec, pods)
}
