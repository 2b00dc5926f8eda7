package hostfirewall

import (
	"net/netip"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func nftInput(rules string) string {
	return `nft 'table inet wall { set admin { type inet_service; elements = { 22, 7443 }; }; chain in { type filter hook input priority 0; ` + rules + `; }; }'`
}

// Two clients on the network, and a machine behind one of wetdock's links, connect to the front door.
func TestExplicitRulesComeFirst(t *testing.T) {
	type reach struct{ office, outsider, machine bool }
	for name, c := range map[string]struct {
		load string
		want reach
		ipv6 int // accepts
	}{
		"ufw's default":             {likeUFW, reach{true, true, true}, 1},
		"ufw deny PORT":             {likeUFW + "iptables -A ufw-user-input -p tcp --dport 7443 -j DROP", reach{machine: true}, 1},
		"ufw deny from":             {likeUFW + "iptables -A ufw-user-input -s 203.0.113.2 -j DROP", reach{office: true, machine: true}, 1},
		"ufw deny in on":            {likeUFW + "iptables -A ufw-user-input -i wdabc+ -j DROP", reach{office: true, outsider: true}, 1},
		"ufw allow from to PORT":    {likeUFW + "iptables -A ufw-user-input -s 192.0.2.0/24 -p tcp --dport 7443 -j ACCEPT", reach{office: true, machine: true}, 0},
		"all but the office":        {"iptables-legacy -A INPUT ! -s 192.0.2.0/24 -p tcp --dport 7443 -j DROP", reach{office: true, machine: true}, 0},
		"a ban in the last chain":   {"iptables -N own; iptables -A INPUT -j own; iptables -A own -s 203.0.113.2 -j DROP; iptables -A own -j REJECT", reach{office: true, machine: true}, 0},
		"nftables: a ban":           {nftInput("ip saddr 203.0.113.2 drop; counter reject"), reach{office: true, machine: true}, 0},
		"nftables: a closed port":   {nftInput("policy drop; tcp dport 7000-8000 drop"), reach{machine: true}, 0},
		"nftables: a set of ports":  {nftInput("policy drop; ip saddr 192.0.2.0/24 tcp dport @admin accept"), reach{office: true, machine: true}, 0},
		"nftables: a concatenation": {nftInput("policy drop; ip saddr . tcp dport { 192.0.2.2 . 7443 } accept"), reach{office: true, machine: true}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.Listen(":7443")
			f.Run("%s", c.load)
			rules := []Rule{
				{Chain: Input, Protocol: "tcp", Port: 7443}, {Chain: Input, In: "wdabc*", Protocol: "tcp", Port: 7443, Internal: true},
			}
			f.ensure(rules...)
			const list = "nft --handle --stateless list ruleset; iptables-legacy-save | grep ^-A || true"
			settled := f.Run(list)
			f.ensure(rules...)
			if again := f.Run(list); again != settled {
				t.Errorf("the firewall was\n%s\nand is\n%s", settled, again)
			}
			for _, client := range []struct {
				link, network string
				want          bool
			}{{"lan", "192.0.2", c.want.office}, {"wan", "203.0.113", c.want.outsider}, {"wdabc1", "10.208.0", c.want.machine}} {
				from := nstest.NewHost(t)
				f.Connect(client.link, client.network+".1/24", from, "eth0", client.network+".2/24")
				expectConnection(t, from, client.network+".1:7443", client.want, settled)
			}
			f.expectTags("ip6tables -S", c.ipv6)
		})
	}
}

func expectConnection(t *testing.T, from *nstest.Host, addr string, want bool, rules string) {
	t.Helper()
	limit := 200 * time.Millisecond
	if want {
		limit = 20 * time.Second
	}
	if got := connects(from, addr, limit); got != want {
		t.Errorf("%s is open: %t, want %t, with:\n%s", addr, got, want, rules)
	}
}

func TestATranslatedPortIsOpenOnlyIfInputIs(t *testing.T) {
	const nftForward = `nft 'table inet wall { chain through { type filter hook forward priority 0; policy drop; }; }'; `
	for name, c := range map[string]struct {
		load string
		want bool
	}{
		"only forwarding is closed, as by Docker": {"iptables -P FORWARD DROP", true},
		"ufw's default":         {likeUFW, false},
		"ufw allow PORT":        {likeUFW + "iptables -A ufw-user-input -p tcp --dport 30080 -j ACCEPT", true},
		"ufw allow from a peer": {likeUFW + "iptables -A ufw-user-input -s 192.0.2.7 -p tcp --dport 30080 -j ACCEPT", false},
		"nftables' default":     {nftForward + nftInput("policy drop"), false},
		"nftables opens it":     {nftForward + nftInput("policy drop; tcp dport 30000-32767 accept"), true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, client, pod := newFixture(t), nstest.NewHost(t), nstest.NewHost(t)
			f.Connect("wan", "203.0.113.1/24", client, "eth0", "203.0.113.2/24")
			f.Connect("veth1", "10.244.0.1/24", pod, "eth0", "10.244.0.2/24")
			pod.Run("ip route add default via 10.244.0.1")
			pod.Listen(":80")
			f.Run(`echo 1 >/proc/sys/net/ipv4/ip_forward; %s
				nft 'table ip kube-proxy { chain ports { type nat hook prerouting priority -100; tcp dport 30080 dnat to 10.244.0.2:80; }; }'`, c.load)
			f.ensure(Rule{Chain: Forward, In: "veth*"}, Rule{Chain: Forward, Out: "veth*", Translated: true},
				Rule{Chain: Forward, Protocol: "tcp", Port: 30080, Translated: true},
				Rule{Chain: Forward, Out: "veth*", Source: netip.MustParsePrefix("10.244.0.0/16")})
			expectConnection(t, client, "203.0.113.1:30080", c.want, f.Run("nft list ruleset"))
		})
	}
}

func TestABanThatCannotBeCopiedClosesItsPorts(t *testing.T) {
	const (
		scanners = " -m recent --name scanners --rcheck --seconds 3600 -j DROP"
		// The set is of a kind that wetdock does not understand.
		oddSet = "ipset create odd hash:net,iface; iptables -A INPUT -m set --match-set odd src,dst"
	)
	for name, c := range map[string]struct {
		load   string
		closed bool
	}{
		"a recent list":              {"iptables -A INPUT" + scanners, true},
		"in a chain for one link":    {"iptables -N wan; iptables -A INPUT -i eth0 -j wan; iptables -A wan" + scanners, true},
		"for another port":           {"iptables -A INPUT -p tcp --dport 22" + scanners, false},
		"after the port is accepted": {"iptables -A INPUT -p tcp --dport 3306 -j ACCEPT; iptables -A INPUT" + scanners, false},
		"after an accept for some":   {"iptables -A INPUT -s 192.0.2.2 -j ACCEPT; iptables -A INPUT" + scanners, true},
		"for named senders":          {"iptables -A INPUT -s 203.0.113.0/24" + scanners, false},
		"a time of day":              {"iptables-legacy -A INPUT -m time --timestart 22:00 --timestop 23:00 -j REJECT", true},
		"a mark":                     {"iptables -A INPUT -m mark --mark 7 -j DROP", true},
		"a network plugin's mark":    {"iptables -N cali-INPUT; iptables -A INPUT -j cali-INPUT; iptables -A cali-INPUT -m mark --mark 7 -j DROP", false},
		"in a zone of senders":       {"iptables -N wan; iptables -A INPUT ! -s 192.0.2.0/24 -j wan; iptables -A wan -p tcp --dport 22 -j ACCEPT; iptables -A wan" + scanners, true},
		"a mark that is set":         {"iptables -t mangle -A INPUT -m recent --name scanners --rcheck -j MARK --set-mark 7", false},
		"a set with an odd member":   {"ipset create odd hash:net,iface; ipset add odd 192.0.2.0/24,physdev:eth0; iptables -A INPUT -m set --match-set odd src,src -j DROP", true},
		"nftables: all but one mark": {nftInput("meta mark != 276 drop"), true},
		"nftables: a map of marks":   {nftInput("meta mark vmap { 156 : drop }"), true},
		"an unreadable set":          {oddSet + " -j DROP", true},
		"one that only accepts":      {oddSet + " -j ACCEPT", false},
		"a readable set":             {ipsetBans, false},
		"a rate":                     {"iptables -A INPUT -m recent --name flood --update --hitcount 9 -j DROP", false},
		"ufw":                        {likeUFW, false},
		"nftables: a masked address": {nftInput("ip saddr & 255.0.0.255 == 10.0.0.1 drop"), true},
		"nftables: a country's mark": {nftInput("meta mark 156 drop"), true},
		"nftables: an hour":          {nftInput(`meta hour "22:00"-"23:00" drop`), true},
		"nftables: usual hygiene":    {nftInput("fib saddr . iif oif missing drop; ct state vmap { invalid : drop }; ip6 saddr ::1 drop; meta pkttype broadcast drop"), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.Run("%s", c.load)
			if first, again := f.denied(3306), f.denied(3306); first != c.closed || again != c.closed {
				t.Errorf("closed: %t and then %t, want %t", first, again, c.closed)
			}
		})
	}
}

func (f *fixture) denied(port uint16) (denied bool) {
	if err := netns.Do(f.Path(), func() error { denied = f.manager.Denied(f.t.Context())("tcp", port); return nil }); err != nil {
		f.t.Fatal(err)
	}
	return denied
}

func TestWhichRulesDenyAPort(t *testing.T) {
	const port = " -p tcp --dport 3306 -j "
	for load, want := range map[string]bool{
		likeUFW:                  false,
		likeUFW + ufwLimit(3306): true,
		likeUFW + "iptables -A ufw-user-input" + port + "DROP":                                                                    true,
		likeUFW + "iptables -A ufw-user-input" + port + "ACCEPT; iptables -A ufw-after-input" + port + "ufw-skip-to-policy-input": false,
		likeUFW + "iptables -A ufw-user-input -s 192.0.2.0/24" + port + "ACCEPT":                                                  true,
		"iptables -A INPUT -i eth0" + port + "DROP":                                                                               true,
		"iptables -A INPUT -s 192.0.2.9" + port + "DROP":                                                                          false,
		"iptables -N bans; iptables -A bans -s 192.0.2.9 -j REJECT; iptables -A INPUT" + port + "bans":                            false,
		nftInput("iifname eth0 tcp dport 3306 drop"):                                                                              true,
		nftInput("ip saddr 192.0.2.9 tcp dport 3306 drop"):                                                                        false,
	} {
		f := newFixture(t)
		f.Run("%s", load)
		if got := f.denied(3306); got != want {
			t.Errorf("denied: %t, want %t, with:\n%s", got, want, load)
		}
	}
}
