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

// tracking is the minimal ruleset of a host with a stateful firewall.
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

// Every variant goes through the same links, host, router and node to the same pod.
func TestBesidePeers(t *testing.T) {
	w := newTestbed(t)
	s := w.create(t, "echo", 2, true)
	address, node := w.address(t, s), w.Kubectl.Run(t, "get", "pod/echo", "-o", "jsonpath={.status.hostIP}")
	at := func(host string, port int32) string { return fmt.Sprint(host, ":", port) }
	nodeEcho, nodeBulk := at(node, s.Spec.Ports[0].NodePort), at(node, s.Spec.Ports[1].NodePort)
	awaitAnswer(t, at(address, echoPort))
	w.haproxy().Start(t, "-db", "-f", w.WriteFile(t, fmt.Sprintf(haproxyConfig, hostAddress, echoPort, nodeEcho, bulkPort, nodeBulk)))

	w.freeze(t)
	var failsafe []netlink.XfrmPolicy
	must(t, netns.Do(w.host.Path(), func() (err error) { failsafe, err = netlink.XfrmPolicyList(netlink.FAMILY_V4); return err }))
	variants := []struct {
		name                   string
		hostRules, routerRules string
		policies               []netlink.XfrmPolicy
		ask, bulk              string
		target                 float64 // for wetdock's ratio to it
		rates, speeds          []float64
	}{
		{name: "wetdock", policies: failsafe, hostRules: w.host.Run("nft list ruleset"), routerRules: w.router.Run("nft list ruleset"),
			ask: at(address, echoPort), bulk: at(address, bulkPort)},
		{name: "plain routing", ask: nodeEcho, bulk: nodeBulk, target: 0.85},
		{name: "the same, with tracking", hostRules: tracking, routerRules: tracking, ask: nodeEcho, bulk: nodeBulk},
		{name: "HAProxy", ask: at(hostAddress, echoPort), bulk: at(hostAddress, bulkPort), target: 1.5},
	}
	for round := range *rounds {
		for i := range variants {
			variant := &variants[(round+i)%len(variants)]
			w.host.Run("ip xfrm policy flush; nft -f %s", w.WriteFile(t, "flush ruleset\n"+variant.hostRules+"\n"))
			for _, policy := range variant.policies {
				must(t, netns.Do(w.host.Path(), func() error { return netlink.XfrmPolicyAdd(&policy) }))
			}
			w.router.Run("nft -f %s", w.WriteFile(t, "flush ruleset\n"+variant.routerRules+"\n"))
			awaitAnswer(t, variant.ask)
			variant.speeds = append(variant.speeds, throughput(t, variant.bulk))
			variant.rates = append(variant.rates, connections(t, variant.ask))
		}
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%d cores, median of %d\tMB/s\twetdock's ratio\ttarget\tconnections/s\twetdock's ratio\ttarget\n",
		runtime.NumCPU(), *rounds)
	for _, variant := range variants {
		speed, rate := rig.Median(variants[0].speeds)/rig.Median(variant.speeds), rig.Median(variants[0].rates)/rig.Median(variant.rates)
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\t%s\t%.0f\t%.2f\t%s\n",
			variant.name, rig.Median(variant.speeds), speed, rig.AtLeast(speed, variant.target), rig.Median(variant.rates), rate,
			rig.AtLeast(rate, variant.target))
	}
	must(t, table.Flush())
}

// haproxy is the one that bench/prepare unpacked, or else the host's.
func (w *testbed) haproxy() rig.Tool {
	root := filepath.Join(rig.Cache(), "bench/haproxy")
	if _, err := os.Stat(root); err != nil {
		return w.Env.With("/usr/sbin/haproxy")
	}
	libraries, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu")
	return w.Env.WithEnv("LD_LIBRARY_PATH=" + strings.Join(append(libraries, root+"/usr/lib"), ":")).With(root + "/usr/sbin/haproxy")
}
