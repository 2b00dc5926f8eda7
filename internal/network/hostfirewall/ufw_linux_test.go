package hostfirewall

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// likeUFW has the shape of ufw 0.36's input and forward chains, with defaults that deny. test/vm has the real one.
const likeUFW = `{ echo '*filter'; echo ':INPUT DROP'; echo ':FORWARD DROP'
	for hook in input forward; do
		for part in user skip-to-policy; do echo "-N ufw-$part-$hook"; done
		for part in before-logging before after after-logging reject track; do
			echo "-N ufw-$part-$hook"; echo "-A $(echo $hook | tr a-z A-Z) -j ufw-$part-$hook"
		done
		echo "-A ufw-before-$hook -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"
		echo "-A ufw-before-$hook -p icmp --icmp-type 8 -j ACCEPT"
		echo "-A ufw-after-logging-$hook -m limit --limit 3/min -j LOG"
		echo "-A ufw-skip-to-policy-$hook -j DROP"
	done
	printf '%s\n' '-N ufw-not-local' '-A ufw-not-local -m addrtype --dst-type LOCAL -j RETURN' '-A ufw-not-local -j DROP' \
		'-A ufw-before-input -i lo -j ACCEPT' '-A ufw-before-input -m conntrack --ctstate INVALID -j DROP' \
		'-A ufw-before-input -j ufw-not-local' '-A ufw-before-input -j ufw-user-input' '-A ufw-before-forward -j ufw-user-forward' \
		'-A ufw-after-input -p tcp --dport 445 -j ufw-skip-to-policy-input' \
		'-N ufw-user-limit' '-A ufw-user-limit -m limit --limit 3/min -j LOG' '-A ufw-user-limit -j REJECT' \
		'-N ufw-user-limit-accept' '-A ufw-user-limit-accept -j ACCEPT' COMMIT
	} | iptables-restore; ip6tables -P INPUT DROP
	`

// ufwLimit is what "ufw limit PORT/tcp" adds.
func ufwLimit(port int) string {
	return fmt.Sprintf(`rule='iptables -A ufw-user-input -p tcp --dport %d'
		$rule -m conntrack --ctstate NEW -m recent --set
		$rule -m conntrack --ctstate NEW -m recent --update --seconds 30 --hitcount 6 -j ufw-user-limit
		$rule -j ufw-user-limit-accept`, port)
}

func TestUFWLimitHoldsForTheNetworkOnly(t *testing.T) {
	f, machine, outsider := newFixture(t), nstest.NewHost(t), nstest.NewHost(t)
	f.Connect("wdabc1", "10.208.0.1/24", machine, "eth0", "10.208.0.2/24")
	f.Connect("wan", "203.0.113.1/24", outsider, "eth0", "203.0.113.2/24")
	f.Listen(":7443")
	f.Run("%s", likeUFW+ufwLimit(7443))
	f.ensure(Rule{Chain: Input, Protocol: "tcp", Port: 7443}, Rule{Chain: Input, In: "wdabc*", Protocol: "tcp", Port: 7443, Internal: true})
	rules := f.Run("iptables -S")
	for i := range 7 {
		expectConnection(t, outsider, "203.0.113.1:7443", i < 5, rules)
	}
	for range 7 {
		expectConnection(t, machine, "10.208.0.1:7443", true, rules)
	}
}

// balancer is a host that forwards its ports 443 and 8443 to a machine, and two clients.
type balancer struct {
	*fixture
	office, outsider *nstest.Host
}

const outsiderMAC = "02:00:00:00:00:02"

var balancerRules = []Rule{{Chain: Forward, In: "wdabc*"}, {Chain: Forward, Out: "wdabc*"}}

func newBalancer(t *testing.T, firewall string) balancer {
	b, machine := balancer{newFixture(t), nstest.NewHost(t), nstest.NewHost(t)}, nstest.NewHost(t)
	b.Connect("lan", "192.0.2.1/24", b.office, "eth0", "192.0.2.2/24")
	b.Connect("wan", "203.0.113.1/24", b.outsider, "eth0", "203.0.113.2/24")
	b.Connect("wdabc1", "10.208.0.1/24", machine, "eth0", "10.208.0.2/24")
	b.outsider.Run("ip link set eth0 address " + outsiderMAC)
	machine.Run("ip route add default via 10.208.0.1")
	machine.Listen(":80")
	b.Run(`echo 1 >/proc/sys/net/ipv4/ip_forward; %s
		nft 'table ip wetdock-edge { chain ports { type nat hook prerouting priority -100; tcp dport { 443, 8443 } dnat to 10.208.0.2:80; }; }'`, firewall)
	b.ensure(balancerRules...)
	return b
}

func TestANewUFWRouteRuleHoldsAtOnce(t *testing.T) {
	b := newBalancer(t, likeUFW)
	rules := b.Run("iptables -A ufw-user-forward -s 203.0.113.2 -j DROP; iptables -S FORWARD")
	expectConnection(t, b.office, "192.0.2.1:443", true, rules)
	expectConnection(t, b.outsider, "203.0.113.1:443", false, rules)
	if strings.LastIndex(rules, anyOwner) > strings.Index(rules, "ufw-after-logging-forward") {
		t.Errorf("ufw logs the accepted packets as blocked:\n%s", rules)
	}
}

const (
	ipsetBans = "ipset create bans hash:net; iptables -A INPUT -m set --match-set bans src -j DROP"
	nftBans   = `nft 'table inet own { set office { type ipv4_addr; }; set bans { type ipv4_addr; flags interval, timeout; }
		chain input { type filter hook input priority 0; ip saddr @office accept; ip saddr @bans drop; }; }'`
)

func ipsetOf(kind, directions string, members ...string) string {
	return fmt.Sprintf("ipset create bans %s; ipset add bans %s; iptables -A INPUT -m set --match-set bans %s -j DROP",
		kind, strings.Join(members, "; ipset add bans "), directions)
}

func TestABanHoldsForAPortThatLeadsToAnUnknownLink(t *testing.T) {
	b := newBalancer(t, "iptables -A INPUT -s 203.0.113.2 -j DROP")
	b.ensure(Rule{Chain: Forward, Protocol: "tcp", Port: 443, Translated: true})
	rules := b.Run("nft list ruleset")
	expectConnection(t, b.office, "192.0.2.1:443", true, rules)
	expectConnection(t, b.outsider, "203.0.113.1:443", false, rules)
	expectConnection(t, b.outsider, "203.0.113.1:8443", true, rules) // Another program's.
}

func TestABanFollowsItsSet(t *testing.T) {
	for name, c := range map[string]struct{ load, ban, unban string }{
		"ipset":    {ipsetBans, "ipset add bans 203.0.113.2", "ipset flush bans"},
		"nftables": {nftBans, "nft add element inet own bans { 203.0.113.2 }", "nft flush set inet own bans"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBalancer(t, c.load)
			for _, step := range []string{c.ban, c.unban} {
				b.Run("%s", step)
				nstest.Eventually(t, time.Minute, func() error {
					b.ensure(balancerRules...)
					if open := connects(b.outsider, "203.0.113.1:443", 200*time.Millisecond); open != (step == c.unban) {
						return fmt.Errorf("open is %t after %s", open, step)
					}
					return nil
				})
			}
		})
	}
}

func TestASetThatCanNoLongerBeReadOpensNothing(t *testing.T) {
	b := newBalancer(t, ipsetBans+"; ipset add bans 203.0.113.2")
	if b.denied(443) {
		t.Error("the port is closed while the set can be read")
	}
	broken := t.TempDir()
	if err := os.Symlink("/bin/false", filepath.Join(broken, "ipset")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", broken+":"+os.Getenv("PATH"))
	nstest.Eventually(t, time.Minute, func() error {
		b.ensure(balancerRules...)
		expectConnection(t, b.outsider, "203.0.113.1:443", false, b.Run("nft list ruleset"))
		if !b.denied(443) {
			return errors.New("the port is open")
		}
		return nil
	})
}

// The tables have the shapes of firewalld 1 and 2. The office has a zone of its own, which admits it to ssh only.
func TestFirewalldsBansHoldForForwardedPorts(t *testing.T) {
	const (
		table = `nft 'table inet firewalld {
			chain filter_IN_drop { icmpv6 type nd-router-advert accept; }
			chain filter_IN_public_deny { %s; }
			chain filter_IN_public { jump filter_IN_public_deny; tcp dport 22 accept; }
			chain filter_IN_work { tcp dport 22 accept; }
			chain %[2]s { %[3]s; }
			chain filter_INPUT { type filter hook input priority 10; ct status dnat accept; jump %[2]s; reject; }; }'`
		zones1 = "ip saddr 192.0.2.0/24 goto filter_IN_work; goto filter_IN_public"
		zones2 = "ip saddr 192.0.2.0/24 jump filter_IN_work; ip saddr 192.0.2.0/24 reject; jump filter_IN_public; reject"
		ban    = "ip saddr 192.0.0.0/2 reject"
	)
	for name, load := range map[string]string{
		"1: a rich rule":   fmt.Sprintf(table, ban, "filter_INPUT_ZONES", zones1),
		"2: a rich rule":   fmt.Sprintf(table, ban, "filter_INPUT_POLICIES", zones2),
		"1: the zone drop": fmt.Sprintf(table, "counter", "filter_INPUT_ZONES", "ip saddr 203.0.113.2 goto filter_IN_drop; "+zones1),
		"2: the zone drop": fmt.Sprintf(table, "counter", "filter_INPUT_POLICIES", "ip saddr 203.0.113.2 jump filter_IN_drop; ip saddr 203.0.113.2 drop; "+zones2),
	} {
		t.Run(name, func(t *testing.T) {
			fakeFirewalld(t)
			b := newBalancer(t, load)
			rules := b.Run("nft list ruleset")
			expectConnection(t, b.office, "192.0.2.1:443", true, rules)
			expectConnection(t, b.outsider, "203.0.113.1:443", false, rules)
		})
	}
}

func TestABanOnASourceHoldsForForwardedPorts(t *testing.T) {
	const user = likeUFW + "iptables -A ufw-user-input "
	type reach struct{ at443, at8443 bool } // by the outsider
	for name, c := range map[string]struct {
		load string
		want reach
	}{
		"ufw deny from":             {user + "-s 203.0.113.2 -j DROP", reach{}},
		"ufw deny from to PORT":     {user + "-s 203.0.113.0/24 -p tcp -m multiport --dports 22,400:500 -j REJECT", reach{at8443: true}},
		"ufw deny in on from to":    {user + "-i wa+ -s 203.0.113.2 -d 203.0.113.1 -j DROP", reach{}},
		"on another link":           {user + "-i lan -s 203.0.113.2 -j DROP", reach{true, true}},
		"an earlier allow":          {user + "-p tcp --dport 443 -j ACCEPT; iptables -A ufw-user-input -s 203.0.113.2 -j DROP", reach{at443: true}},
		"fail2ban, in legacy":       {"iptables-legacy -N f2b; iptables-legacy -A INPUT -p tcp --dport 443 -j f2b; iptables-legacy -A f2b -s 203.0.113.2 -j REJECT", reach{at8443: true}},
		"a chain that logs, drops":  {"iptables -N ban; iptables -A ban -j LOG; iptables -A ban -j DROP; iptables -A INPUT -s 203.0.113.2 -j ban", reach{}},
		"a zone's default":          {"iptables -N z; iptables -A z -p tcp --dport 22 -j ACCEPT; iptables -A z -j DROP; iptables -A INPUT -s 203.0.113.2 -j z", reach{true, true}},
		"a rate":                    {user + "-s 203.0.113.2 -m hashlimit --hashlimit-above 99/s --hashlimit-name r -j DROP", reach{true, true}},
		"at some hours":             {user + "-s 203.0.113.2 -m time --weekdays Mon -j DROP", reach{}},
		"after an accept by a list": {user + "-m recent --name friends --rcheck -j ACCEPT; iptables -A ufw-user-input -s 203.0.113.2 -j DROP", reach{}},
		"after an accept by an unreadable set": {
			"ipset create odd hash:net,iface; iptables -A INPUT -m set --match-set odd src,dst -j ACCEPT; iptables -A INPUT -s 203.0.113.2 -j DROP", reach{},
		},
		"another source port":      {user + "-s 203.0.113.2 -p tcp --sport 9 -j DROP", reach{true, true}},
		"its source port":          {user + "-s 203.0.113.2 -p tcp --sport 1024:65535 -j DROP", reach{}},
		"all but a port and link":  {user + "-s 192.0.0.0/2 ! -i lan -p tcp ! --dport 443 -j DROP", reach{at443: true}},
		"all but a protocol":       {user + "-s 203.0.113.2 ! -p udp -j DROP", reach{}},
		"a MAC address":            {user + "-m mac --mac-source " + outsiderMAC + " -j DROP", reach{}},
		"nftables: a MAC address":  {nftInput("ip daddr 203.0.113.1 ether saddr { " + outsiderMAC + ", 02:00:00:00:00:09 } drop"), reach{}},
		"an ipset with ports":      {ipsetOf("hash:ip,port", "src,dst", "203.0.113.2,443", "203.0.113.2,udp:8443", "203.0.113.2,icmp:ping"), reach{at8443: true}},
		"the same, with nomatch":   {ipsetOf("hash:net,port", "src,dst", "192.0.0.0/2,443", "192.0.2.0/24,443 nomatch"), reach{at8443: true}},
		"a member in an exception": {ipsetOf("hash:net", "src", "192.0.0.0/2 nomatch", "128.0.0.0/1", "203.0.113.2"), reach{}},
		"after accepts for others": {nftInput("meta iiftype loopback accept; iifgroup 7 accept; fib saddr type local accept; ip saddr 203.0.113.2 drop"), reach{}},
		"a zone with a verdict map": {`nft 'table inet own { chain zone { tcp dport vmap { 22 : accept }; drop; }
			chain input { type filter hook input priority 0; ip saddr 192.0.0.0/2 jump zone; }; }'`, reach{true, true}},
		"an ipset with links":     {ipsetOf("hash:net,iface", "src,src", "192.0.0.0/2,wan"), reach{}},
		"an ipset with a netmask": {ipsetOf("hash:ip netmask 24", "src", "203.0.113.77"), reach{}},
		"a list of ipsets":        {"ipset create a hash:ip; ipset add a 203.0.113.2; " + ipsetOf("list:set", "src", "a"), reach{}},
		"all but some pairs": {
			strings.Replace(ipsetOf("hash:ip,port", "src,dst", "192.0.2.2,443", "203.0.113.2,8443"), "-m set", "-m set !", 1), reach{at8443: true},
		},
		"nftables: pairs": {nftInput("ip saddr . tcp dport { 203.0.113.0/24 . 400-500, 198.51.100.1 . 8443 } drop"), reach{at8443: true}},
		"nftables: a named set of pairs": {`nft 'table inet own { set bans { type ipv4_addr . inet_proto . inet_service; flags timeout; elements = { 203.0.113.2 . tcp . 8443 timeout 1h }; }
			chain input { type filter hook input priority 0; ip saddr . meta l4proto . th dport @bans drop; }; }'`, reach{at443: true}},
		"nftables: a verdict map": {nftInput("ip saddr vmap { 192.0.2.2 : accept, 203.0.113.0/24 : drop }"), reach{}},
		"nftables: a chain for each link": {`nft 'table inet own { chain world { ip saddr 192.0.0.0/2 drop; }; map links { type ifname : verdict; elements = { "wan" : jump world }; }
			chain input { type filter hook input priority 0; ct state vmap { established : accept }; iifname vmap @links; }; }'`, reach{}},
		"a range":                  {user + "-m iprange --src-range 203.0.113.1-203.0.113.9 -j DROP", reach{}},
		"all but the office":       {user + "! -s 192.0.2.0/24 -j DROP", reach{}},
		"nftables: all but some":   {nftInput("ip saddr != { 192.0.2.0/24, 10.0.0.0/8 } tcp dport 443 drop"), reach{at8443: true}},
		"an ipset":                 {ipsetBans + "; ipset add bans 192.0.0.0/2; ipset add bans 192.0.2.0/24 nomatch", reach{}},
		"an empty ipset":           {ipsetBans, reach{true, true}},
		"all but an ipset":         {"ipset create ok hash:ip; ipset add ok 192.0.2.2; iptables -A INPUT -m set ! --match-set ok src -j DROP", reach{}},
		"a named set":              {nftBans + "; nft add element inet own bans { 203.0.113.0/24 timeout 1h }", reach{}},
		"a set that admits others": {nftBans + "; nft add element inet own bans { 192.0.0.0/2 }; nft add element inet own office { 192.0.2.2 }", reach{}},
		"nftables":                 {nftInput("ip saddr { 198.51.100.0/24, 203.0.113.2-203.0.113.4 } th dport 8443 drop"), reach{at443: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBalancer(t, c.load)
			const list = "nft --handle --stateless list ruleset"
			rules := b.Run(list)
			expectConnection(t, b.office, "192.0.2.1:443", true, rules)
			expectConnection(t, b.outsider, "203.0.113.1:443", c.want.at443, rules)
			expectConnection(t, b.outsider, "203.0.113.1:8443", c.want.at8443, rules)
			b.ensure(balancerRules...)
			if again := b.Run(list); again != rules {
				t.Errorf("the rules were\n%s\nand are\n%s", rules, again)
			}
			b.remove()
			if left := b.Run("nft list tables"); strings.Contains(left, "bans") {
				t.Errorf("a table is left:\n%s", left)
			}
		})
	}
}

func TestABanNeverHitsAClientThatAnEarlierRuleAdmits(t *testing.T) {
	const ban = "; ip saddr 192.0.0.0/2 drop"
	for name, load := range map[string]string{
		"a negated link, in iptables": "iptables -A INPUT ! -i wan -j ACCEPT; iptables -A INPUT -s 192.0.0.0/2 -j DROP",
		"a negated link":              nftInput(`iifname != "wan" accept` + ban),
		"a rate":                      "iptables -A INPUT -s 192.0.2.2 -m limit --limit 50/s -j ACCEPT; iptables -A INPUT -s 192.0.0.0/2 -j DROP",
		"flags":                       nftInput("ip saddr 192.0.2.2 tcp flags syn accept" + ban),
		"several links":               nftInput(`iifname { "lan", "wg0" } accept` + ban),
		"a named set": `nft 'table inet own { set office { type ipv4_addr; elements = { 192.0.2.2 }; }
			chain input { type filter hook input priority 0; ip saddr @office accept` + ban + `; }; }'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBalancer(t, load)
			rules := b.Run("nft list ruleset")
			expectConnection(t, b.office, "192.0.2.1:443", true, rules)
			expectConnection(t, b.outsider, "203.0.113.1:443", false, rules)
		})
	}
}

func TestABanSparesTheClusterAndEndsWithItsRule(t *testing.T) {
	b := newBalancer(t, likeUFW+"iptables -A ufw-user-input -s 192.0.0.0/2 -j DROP")
	b.ensure(append([]Rule{{Chain: Forward, Out: "wdabc*", Source: netip.MustParsePrefix("192.0.2.0/24")}}, balancerRules...)...)
	rules := b.Run("nft list ruleset")
	expectConnection(t, b.office, "192.0.2.1:443", true, rules)
	expectConnection(t, b.outsider, "203.0.113.1:443", false, rules)
	b.Run("iptables -F ufw-user-input")
	b.ensure(balancerRules...)
	expectConnection(t, b.outsider, "203.0.113.1:443", true, b.Run("nft list ruleset"))
}
