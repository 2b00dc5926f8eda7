package podnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/kube/mirror"
	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// The range of node ports is the API server's default, which no cluster can change.
const firstNodePort, lastNodePort = 30000, 32767

// fromNeighbour marks a connection from a real link to a load balancer's address, or to a node port that is not open.
const fromNeighbour nft.Mark = 0x78

// nodePorts is what a joined machine must know of its cluster's Services.
type nodePorts struct {
	// Open are the ports of Services of the type NodePort, by protocol. Neighbours reach no other node port.
	Open map[string][]uint16 `json:"open,omitempty"`
	// HealthChecks are the TCP ports on which kube-proxy answers the router for load balancers.
	HealthChecks []uint16 `json:"healthChecks,omitempty"`
}

var nodePortProtocols = []string{"tcp", "udp", "sctp"}

func readService(o *mirror.Object) (string, nodePorts, error) {
	var spec struct {
		Type  corev1.ServiceType
		Ports []struct {
			Protocol string
			NodePort uint16
		}
		HealthCheckNodePort uint16
	}
	err := json.Unmarshal(o.Spec, &spec)
	var ports nodePorts
	if spec.HealthCheckNodePort != 0 {
		ports.HealthChecks = []uint16{spec.HealthCheckNodePort}
	}
	if spec.Type == corev1.ServiceTypeNodePort {
		ports.Open = map[string][]uint16{}
		for _, p := range spec.Ports {
			protocol := strings.ToLower(p.Protocol)
			ports.Open[protocol] = append(ports.Open[protocol], p.NodePort)
		}
	}
	return o.Metadata.UID, ports, err
}

func mergeNodePorts(services map[string]nodePorts) nodePorts {
	all := nodePorts{Open: map[string][]uint16{}}
	for _, s := range services {
		all.HealthChecks = append(all.HealthChecks, s.HealthChecks...)
		for protocol, ports := range s.Open {
			all.Open[protocol] = append(all.Open[protocol], ports...)
		}
	}
	slices.Sort(all.HealthChecks)
	for _, ports := range all.Open {
		slices.Sort(ports)
	}
	return all
}

// without closes the ports that the machine's firewall denies.
func (p nodePorts) without(denied func(protocol string, port uint16) bool) nodePorts {
	open := map[string][]uint16{}
	for protocol, ports := range p.Open {
		open[protocol] = slices.DeleteFunc(slices.Clone(ports), func(port uint16) bool { return denied(protocol, port) })
	}
	p.Open = open
	return p
}

// FollowServices keeps the node ports of NodePort Services open on a joined machine's real links, until ctx is canceled.
// It reads the cluster's own API, as kube-proxy does, so it needs no service. Call it after the first Apply.
func (n *Network) FollowServices(ctx context.Context, client *http.Client, server string) error {
	changed := make(chan struct{}, 1)
	services := mirror.New(client, server+"/api/v1/services", readService, func() { wake(changed) })
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { services.Run(ctx) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		if known, _ := services.Snapshot(); known != nil { // Until the Services are listed, the previous agent's ports stay open.
			n.setNodePorts(mergeNodePorts(known))
		}
	}
}

// savedNodePorts keeps the ports open through a restart of the agent. Losing it closes them until the API answers.
type savedNodePorts struct {
	Format int `json:"format"`
	nodePorts
}

func (n *Network) setNodePorts(ports nodePorts) {
	n.setup.Lock()
	defer n.setup.Unlock()
	n.setup.nodePorts = ports
	wake(n.repairNow)
	data, err := json.Marshal(savedNodePorts{stateFormat, ports})
	if err == nil {
		err = atomicfile.WriteDerived(filepath.Join(n.options.StateDir, nodePortsFile), data, 0o600)
	}
	if err != nil {
		slog.Warn("cannot save the open node ports", "err", err)
	}
}

func readNodePorts(dir string) nodePorts {
	var saved savedNodePorts
	err := atomicfile.ReadJSON(filepath.Join(dir, nodePortsFile), &saved)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("node ports are closed until the API server answers", "err", err)
	}
	if err != nil || saved.Format != stateFormat {
		return nodePorts{}
	}
	return saved.nodePorts
}

// closeNodePorts keeps neighbours from bypassing the edge, which alone applies firewall rules. kube-proxy would serve a
// neighbour that knows a load balancer's node port, or that routes its address through this machine.
func (c Config) closeNodePorts(t *nft.Table, ports nodePorts) {
	open, checks := map[string]string{}, map[string]string{}
	for _, protocol := range nodePortProtocols {
		for _, port := range ports.Open[protocol] {
			open[fmt.Sprint(protocol, " . ", port)] = ""
		}
	}
	for _, port := range ports.HealthChecks {
		checks[fmt.Sprint(port)] = ""
	}
	t.Sets = append(t.Sets, agentLease,
		nft.Set{Name: "open_node_ports", Declaration: "type inet_proto . inet_service", Elements: open},
		nft.Set{Name: "health_check_ports", Declaration: "type inet_service", Elements: checks})

	rules := []string{
		leaseExpired + " " + fromNeighbour.Set("ct mark"),
		"tcp dport @health_check_ports fib daddr type local drop",
		"meta l4proto . th dport @open_node_ports fib daddr type local accept",
		fmt.Sprintf("meta l4proto { %s } th dport %s fib daddr type local %s", strings.Join(nodePortProtocols, ", "),
			nft.Ports(firstNodePort, lastNodePort), fromNeighbour.Set("ct mark")),
	}
	for _, r := range c.Internal.Ranges {
		rules = append(rules, fmt.Sprintf("ip daddr %s fib daddr type != local %s", ipam.FormatRange(r), fromNeighbour.Set("ct mark")))
	}
	// Only what kube-proxy has translated is dropped: the machine's own processes, and Docker, may use such a port too.
	translated := fromNeighbour.On("ct mark") + " ct status dnat"
	drop := []string{
		fmt.Sprintf("%s ip daddr %s drop", translated, c.cluster()),
		fmt.Sprintf("%s meta mark & %#x != 0 drop", translated, masqueradeMark), // for an endpoint outside the cluster
	}
	t.Chains = append(t.Chains,
		nft.Chain{Name: "from_neighbours", Rules: rules},
		nft.Chain{Name: "neighbours_arrival", Hook: "filter hook prerouting priority mangle", Rules: []string{
			fmt.Sprintf(`iifname != { "lo", %q } ip saddr != %s ct direction original goto from_neighbours`, relayLink, c.cluster()),
		}},
		nft.Chain{Name: "neighbours_input", Hook: "filter hook input priority filter", Rules: drop},
		nft.Chain{Name: "neighbours_forward", Hook: "filter hook forward priority filter", Rules: drop})
}
