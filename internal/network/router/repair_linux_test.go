package router_test

import (
	"errors"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/router"
)

func TestRepairs(t *testing.T) {
	w := newFixture(t)
	s := w.service("10.208.0.0/13")
	c := s.cluster()
	m := c.machine(2)
	serve(t, w.host, "10.208.0.1:7453", ":22")
	link := edge.LinkName(c.ServiceID, c.Block)
	for _, damage := range []struct {
		name string
		do   func()
	}{
		{"the host's rules are flushed", func() { w.host.Run("nft flush ruleset") }},
		{"one chain is flushed", func() { w.host.Run("nft flush chain inet wetdock-%s from_routers", c.ServiceID) }},
		{"forwarding is turned off", func() { w.host.Run("echo 0 > /proc/sys/net/ipv4/ip_forward") }},
		{"the host's end goes down", func() { w.host.Run("ip link set %s down", link) }},
		{"the host's end loses its address", func() { w.host.Run("ip address flush dev %s", link) }},
		{"the router is unlinked", func() { w.onHost(func() error { return router.Unlink(c.ServiceID, c.Block) }) }},
		{"the router loses its bridge and rules", func() { c.inside.Run("ip link del machines; nft flush ruleset") }},
		{"the router is new, and the old one lingers", c.newNamespace},
		{"the machine is new, and the old one lingers", func() { m = nstest.NewHost(t) }},
	} {
		damage.do()
		s.ensure()
		c.ensure()
		c.plug(m, 2)
		w.reaches(m, "203.0.113.1:80", "203.0.113.2")
		w.reaches(m, "10.208.0.1:53", "10.208.4.2")
		w.refused(m, "10.208.0.1:22")
		if t.Failed() {
			t.Fatalf("not repaired after: %s", damage.name)
		}
	}
	if shown := w.host.Run("ip link show %s", link); !strings.Contains(shown, c.ClusterID) {
		t.Errorf("the link does not name its owner: %s", shown)
	}
}

func TestNothingChangesWhenAllIsRight(t *testing.T) {
	w := newFixture(t)
	w.host.Run("iptables -P FORWARD DROP")
	s := w.service("10.208.0.0/13")
	c := s.cluster()
	m := c.machine(2)
	w.reaches(m, "203.0.113.1:80", "203.0.113.2")

	var watches []int
	for _, h := range []*nstest.Host{w.host, c.inside, m} {
		watches = append(watches,
			watch(t, h, unix.NETLINK_ROUTE, unix.RTMGRP_IPV4_IFADDR|unix.RTMGRP_IPV4_ROUTE),
			watch(t, h, unix.NETLINK_NETFILTER, 1<<(unix.NFNLGRP_NFTABLES-1)))
	}
	s.edge = edge.New(s.dir) // A restart of the service changes nothing either.
	s.ensure()
	c.ensure()
	c.plug(m, 2)
	for i, fd := range watches {
		if n, _, err := unix.Recvfrom(fd, make([]byte, 4096), unix.MSG_DONTWAIT); !errors.Is(err, unix.EAGAIN) {
			t.Errorf("watch %d saw a change: %d bytes, %v", i, n, err)
		}
	}
}

func watch(t *testing.T, h *nstest.Host, protocol int, groups uint32) (fd int) {
	err := netns.Do(h.Path(), func() (err error) {
		if fd, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol); err != nil {
			return err
		}
		return unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups})
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(fd) })
	return fd
}

const hostState = `nft --stateless list ruleset; ip xfrm policy; ip -4 route; ip -4 -brief address | cut -d' ' -f1
	cd /proc/sys/net/ipv4; grep . ip_forward conf/*/forwarding conf/*/accept_redirects`

func TestTheHostIsRestored(t *testing.T) {
	w := newFixture(t)
	w.host.Run(`cd /proc/sys/net/ipv4/conf; echo 0 > all/accept_redirects; echo 1 > lan/forwarding
		nft 'table inet foreign { chain c { type filter hook input priority 0; tcp dport 9 drop; }; }'`)
	before := w.host.Run(hostState)
	s := w.service("10.208.0.0/13")
	w.reaches(s.cluster().machine(2), "203.0.113.1:80", "203.0.113.2")
	s.remove()
	s.remove()
	if after := w.host.Run(hostState); after != before {
		t.Errorf("the host was\n%s\nand is\n%s", before, after)
	}
	if left, _ := os.ReadDir(s.dir); len(left) > 0 {
		t.Errorf("state files are left: %v", left)
	}
}

func TestTheHostRoutesOnlyForRoutersAndContainers(t *testing.T) {
	w := newFixture(t)
	bridgedLAN := w.bridgedHost("br0", "198.51.100")
	s := w.service("10.208.0.0/13")
	w.unanswered(w.office, "tcp", "203.0.113.1:80")
	w.unanswered(bridgedLAN, "tcp", "203.0.113.1:80")

	container := w.bridgedHost("br-0123456789ab", "172.18.0")
	w.reaches(container, "203.0.113.1:80", "172.18.0.2")
	s.remove()
	w.reaches(container, "203.0.113.1:80", "172.18.0.2")
}

func TestARouterStaysARouter(t *testing.T) {
	w := newFixture(t)
	w.host.Run("echo 1 > /proc/sys/net/ipv4/ip_forward")
	s := w.service("10.208.0.0/13")
	w.reaches(w.office, "203.0.113.1:80", "192.0.2.2")
	s.remove()
	w.reaches(w.office, "203.0.113.1:80", "192.0.2.2")
}

func TestTwoServicesOnOneHost(t *testing.T) {
	w := newFixture(t)
	before := w.host.Run(hostState)
	first, second := w.service("10.208.0.0/13"), w.service("10.216.0.0/13")
	a, b := first.cluster().machine(2), second.cluster().machine(2)
	first.ensure()
	w.reaches(a, "203.0.113.1:80", "203.0.113.2")
	w.reaches(b, "203.0.113.1:80", "203.0.113.2")
	w.refused(a, "10.216.4.2:80")
	w.refused(b, "10.208.4.2:80")

	first.remove()
	w.reaches(b, "203.0.113.1:80", "203.0.113.2")
	w.unanswered(w.office, "tcp", "203.0.113.1:80")
	second.remove()
	if after := w.host.Run(hostState); after != before {
		t.Errorf("the host was\n%s\nand is\n%s", before, after)
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	w := newFixture(t)
	s := w.service("10.208.0.0/13")
	c := s.cluster()
	before := w.host.Run(hostState)
	with := func(change func(*router.Router)) error {
		r := c.Router
		change(&r)
		return r.Ensure(t.Context())
	}
	for want, call := range map[string]func() error{
		"apart from the host's": func() error { return with(func(r *router.Router) { r.NetNS = w.host.Path() }) },
		"ns/net is not a":       func() error { return c.Plug(t.Context(), w.host.Path(), netip.MustParseAddr("10.208.4.2")) },
		"cluster's id":          func() error { return with(func(r *router.Router) { r.ClusterID = `"; flush ruleset` }) },
		"not a cluster block":   func() error { return with(func(r *router.Router) { r.Block = netip.MustParsePrefix("10.208.0.0/22") }) },
		"not a machine address": func() error { return c.Plug(t.Context(), w.office.Path(), netip.MustParseAddr("10.208.4.1")) },
		"not a service id":      func() error { return router.UnlinkAll("") },
		"is not a service id":   func() error { return s.edge.Ensure(t.Context(), edge.Config{ServiceID: "a b"}) },
	} {
		if err := netns.Do(w.host.Path(), call); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if after := w.host.Run(hostState); after != before {
		t.Errorf("the host was\n%s\nand is\n%s", before, after)
	}
}

// With only one ARP request allowed, and by UDP, a lost packet is a failure and not a pause.
func TestTheFirstPacketArrives(t *testing.T) {
	w := newFixture(t)
	s := w.service("10.208.0.0/13")
	for range 8 {
		c := s.cluster()
		for n := 2; n <= 3; n++ {
			m := nstest.NewHost(t)
			c.plug(m, n)
			err := netns.Do(m.Path(), func() error {
				return os.WriteFile("/proc/sys/net/ipv4/neigh/eth0/mcast_solicit", []byte("1"), 0)
			})
			if err == nil {
				_, err = ask(m, "udp", "203.0.113.1:80", successTimeout)
			}
			if err != nil {
				t.Fatalf("machine %d of %s: %v", n, c.Block, err)
			}
		}
	}
}
