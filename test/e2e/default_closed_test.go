//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// officeOnly opens the front door's port as "ufw allow from OFFICE to any port 7443" does.
const officeOnly = `
iptables -A INPUT -i lo -j ACCEPT
iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
iptables -A INPUT -s ` + officeAddress + ` -p tcp --dport 7443 -j ACCEPT
iptables -P INPUT DROP`

// TestDefaultOpensNothingToNeighbours has a neighbour that sends everything to the host, which did not forward before wetdock came.
func TestDefaultOpensNothingToNeighbours(t *testing.T) {
	longTest(t, "test-defaults")
	h, office := newHost(t, nstest.NewHost(t)), nstest.NewHost(t)
	h.net.Connect("lan", "192.168.50.1/24", office, "eth0", officeAddress+"/24")
	office.Run("ip route add default via 192.168.50.1")
	h.addRoute(t, "192.168.50.0/24")
	h.sh(t, "%s", officeOnly)
	h.Wetdock.WithInput(clusterFile("dev", "{nodes: 1, "+noMetricsServer+"}")).Run(t, append(upShared, "-f", "-")...)
	c := h.defaultNamespace(t, "dev")
	c.startPods(t, pod("web", "", helloImage))
	balancer := strings.TrimPrefix(c.exposeWeb(t, "web"), "http://") + ":80"
	closed := func(t *testing.T, from *nstest.Host, addr string) {
		t.Helper()
		if connect(from, addr) == nil {
			t.Errorf("%s is open", addr)
		}
	}

	t.Run("the front door opens only to those whom the firewall names", func(t *testing.T) {
		must(t, connect(office, frontDoor))
		closed(t, h.internet, frontDoor)
	})
	t.Run("the built-in pool admits no neighbour", func(t *testing.T) {
		closed(t, office, balancer)
	})
	t.Run("a flush of nftables makes the host no router", func(t *testing.T) {
		suspend(t, h.servicePID(t)) // Otherwise it would restore the rules.
		h.net.Run("nft flush ruleset")
		must(t, connect(h.net, webAddress+":80"))
		closed(t, office, webAddress+":80")
	})
}
