package podnet

import (
	"fmt"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
	"github.com/wetdock/wetdock/internal/wire"
)

// listeners are the ports on which the node's own processes answer pods and peers.
var listeners = []struct {
	protocol string
	port     uint16
}{
	{"tcp", wire.NodeAPI.Port()},
	{"tcp", 10250}, // the kubelet
	{"tcp", 10256}, // kube-proxy's health check
	{"tcp", 53},
	{"udp", 53},
	{"udp", probePort},
}

// acceptRules lists what other firewalls must let through; the machine's own table narrows it further. Only VXLAN's port
// is opened on a real link, so behind a firewall that drops input the route's probes fail, and VXLAN is chosen.
func (c Config) acceptRules(ports nodePorts) (rules []hostfirewall.Rule) {
	links := []string{relayLink}
	if c.direct() {
		links = append(links, vxlanLink)
		rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Input, Protocol: "udp", Port: vxlanPort})
	}
	if c.CNI {
		links = append(links, podLinks)
	}
	for _, link := range links {
		rules = append(rules,
			hostfirewall.Rule{Chain: hostfirewall.Forward, In: link},
			hostfirewall.Rule{Chain: hostfirewall.Forward, Out: link, Established: true})
		if !c.CNI { // The plugin tunnels between the nodes, on ports that only it knows.
			rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Input, In: link})
			continue
		}
		for _, l := range listeners {
			rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Input, In: link, Protocol: l.protocol, Port: l.port, Internal: true})
		}
		rules = append(rules,
			hostfirewall.Rule{Chain: hostfirewall.Input, In: link, Established: true},
			hostfirewall.Rule{Chain: hostfirewall.Input, In: link, Translated: true},    // a Service of a hostNetwork pod
			hostfirewall.Rule{Chain: hostfirewall.Forward, Out: link, Translated: true}) // a NodePort Service or a hostPort
	}
	for _, protocol := range []string{"tcp", "udp"} {
		for _, port := range ports.Open[protocol] {
			rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Forward, Protocol: protocol, Port: port, Translated: true})
		}
	}
	if !c.CNI {
		return rules
	}
	if c.direct() { // On a route, peers' packets come by a real link.
		rules = append(rules,
			hostfirewall.Rule{Chain: hostfirewall.Forward, Out: podLinks, Source: c.NodeRange},
			hostfirewall.Rule{Chain: hostfirewall.Forward, Out: podLinks, Source: c.ClusterPodRange})
	}
	for _, port := range ports.HealthChecks {
		rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Input, In: relayLink, Protocol: "tcp", Port: port, Internal: true})
	}
	return rules
}

// hostPortsChain does what acceptRules cannot under firewalld, which trusts a link wholly or not at all: it lets pods
// and peers reach only the node's own ports, and those that the operator has opened to them.
func (c Config) hostPortsChain(firewalld hostfirewall.Firewalld) nft.Chain {
	rules := []string{`iifname "lo" accept`, "ct status dnat accept", "tcp dport @health_check_ports accept"}
	for _, l := range listeners {
		rules = append(rules, fmt.Sprintf("%s dport %d accept", l.protocol, l.port))
	}
	for _, o := range firewalld.Open {
		rule := "accept"
		if o.Protocol != "" {
			rule = fmt.Sprintf("%s dport %s %s", o.Protocol, o.Ports, rule)
		}
		if o.Source.IsValid() {
			rule = fmt.Sprintf("ip saddr %v %s", o.Source, rule)
		}
		rules = append(rules, rule)
	}
	rules = append(rules, fmt.Sprintf("ip saddr %s meta l4proto != icmp ct direction original goto refuse", c.cluster()))
	return nft.Chain{Name: "host_ports", Hook: "filter hook input priority filter", Rules: rules}
}
