//go:build bench && linux

// Package balancer measures a load balancer beside HAProxy and plain routing, and with few and with many others.
package balancer

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

var (
	rounds = flag.Int("rounds", 9, "measurements of each figure")
	period = flag.Duration("period", time.Second, "how long each lasts")
)

func TestMain(m *testing.M) { nstest.Main(m) }

// tracking is the least that a host with a stateful firewall has.
const tracking = "table inet firewall {\nchain forward { type filter hook forward priority 0; ct state invalid drop; }\n}\n"

const haproxyConfig = `global
  maxconn 1000
defaults
  mode tcp
  option splice-auto
  timeout connect 1m
  timeout client 1m
  timeout server 1m
listen ask
  bind %[1]s:%[2]d
  server node %[3]s
listen bulk
  bind %[1]s:%[4]d
  server node %[5]s
`

// Every way leads through the same links, host, router and node to the same pod.
func TestBesidePeers(t *testing.T) {
	w := newWorld(t)
	s := w.create(t, "echo", 2, true)
	address, node := w.address(t, s), w.Kubectl.Run(t, "get", "pod/echo", "-o", "jsonpath={.status.hostIP}")
	at := func(host string, port int32) string { return fmt.Sprint(host, ":", port) }
	nodeAsk, nodeBulk := at(node, s.Spec.Ports[0].NodePort), at(node, s.Spec.Ports[1].NodePort)
	awaitAnswer(t, at(address, askPort))
	w.haproxy().Start(t, "-db", "-f", w.WriteFile(t, fmt.Sprintf(haproxyConfig, hostAddress, askPort, nodeAsk, bulkPort, nodeBulk)))

	w.freeze(t)
	var failsafe []netlink.XfrmPolicy
	must(t, netns.Do(w.host.Path(), func() (err error) { failsafe, err = netlink.XfrmPolicyList(netlink.FAMILY_V4); return err }))
	ways := []struct {
		name                   string
		hostRules, routerRules string
		policies               []netlink.XfrmPolicy
		ask, bulk              string
		target                 float64 // for wetdock's ratio to it
		rates, speeds          []float64
	}{
		{name: "wetdock", policies: failsafe, hostRules: w.host.Run("nft list ruleset"), routerRules: w.router.Run("nft list ruleset"), ask: at(address, askPort), bulk: at(address, bulkPort)},
		{name: "plain routing", ask: nodeAsk, bulk: nodeBulk, target: 0.85},
		{name: "the same, with tracking", hostRules: tracking, routerRules: tracking, ask: nodeAsk, bulk: nodeBulk},
		{name: "HAProxy", ask: at(hostAddress, askPort), bulk: at(hostAddress, bulkPort), target: 1.5},
	}
	for round := range *rounds {
		for i := range ways {
			way := &ways[(round+i)%len(ways)]
			w.host.Run("ip xfrm policy flush; nft -f %s", w.WriteFile(t, "flush ruleset\n"+way.hostRules+"\n"))
			for _, policy := range way.policies {
				must(t, netns.Do(w.host.Path(), func() error { return netlink.XfrmPolicyAdd(&policy) }))
			}
			w.router.Run("nft -f %s", w.WriteFile(t, "flush ruleset\n"+way.routerRules+"\n"))
			awaitAnswer(t, way.ask)
			way.speeds, way.rates = append(way.speeds, throughput(t, way.bulk)), append(way.rates, connections(t, way.ask))
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d cores, median of %d\tMB/s\twetdock's ratio\ttarget\tconnections/s\twetdock's ratio\ttarget\n", runtime.NumCPU(), *rounds)
	for _, way := range ways {
		speed, rate := rig.Median(ways[0].speeds)/rig.Median(way.speeds), rig.Median(ways[0].rates)/rig.Median(way.rates)
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\t%s\t%.0f\t%.2f\t%s\n",
			way.name, rig.Median(way.speeds), speed, rig.AtLeast(speed, way.target), rig.Median(way.rates), rate, rig.AtLeast(rate, way.target))
	}
	must(t, table.Flush())
}

// haproxy is the one that bench/prepare unpacked, or else the host's.
func (w *world) haproxy() rig.Tool {
	root := filepath.Join(rig.Cache(), "bench/haproxy")
	if _, err := os.Stat(root); err != nil {
		return w.Env.With("/usr/sbin/haproxy")
	}
	libraries, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu")
	return w.Env.WithEnv("LD_LIBRARY_PATH=" + strings.Join(append(libraries, root+"/usr/lib"), ":")).With(root + "/usr/sbin/haproxy")
}
