package accepts

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/nstest"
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
	f, machine, stranger := newFixture(t), nstest.NewHost(t), nstest.NewHost(t)
	f.Connect("wdabc1", "10.208.0.1/24", machine, "eth0", "10.208.0.2/24")
	f.Connect("wan", "203.0.113.1/24", stranger, "eth0", "203.0.113.2/24")
	f.Listen(":7443")
	f.Run("%s", likeUFW+ufwLimit(7443))
	f.ensure(Rule{Chain: Input, Protocol: "tcp", Port: 7443}, Rule{Chain: Input, In: "wdabc*", Protocol: "tcp", Port: 7443, Internal: true})
	rules := f.Run("iptables -S")
	for i := range 7 {
		expectConnection(t, stranger, "203.0.113.1:7443", i < 5, rules)
	}
	for range 7 {
		expectConnection(t, machine, "10.208.0.1:7443", true, rules)
	}
}

// balancer is a host that leads its ports 443 and 8443 to a machine, and two clients.
type balancer struct {
	*fixture
	office, stranger *nstest.Host
}

var balancerRules = []Rule{{Chain: Forward, In: "wdabc*"}, {Chain: Forward, Out: "wdabc*"}}

func newBalancer(t *testing.T, firewall string) balancer {
	b, machine := balancer{newFixture(t), nstest.NewHost(t), nstest.NewHost(t)}, nstest.NewHost(t)
	b.Connect("lan", "192.0.2.1/24", b.office, "eth0", "192.0.2.2/24")
	b.Connect("wan", "203.0.113.1/24", b.stranger, "eth0", "203.0.113.2/24")
	b.Connect("wdabc1", "10.208.0.1/24", machine, "eth0", "10.208.0.2/24")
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
	expectConnection(t, b.stranger, "203.0.113.1:443", false, rules)
	if strings.LastIndex(rules, anyOwner) > strings.Index(rules, "ufw-after-logging-forward") {
		t.Errorf("ufw logs the accepted packets as blocked:\n%s", rules)
	}
}

func TestABanOnASenderHoldsForForwardedPorts(t *testing.T) {
	const user = likeUFW + "iptables -A ufw-user-input "
	type reach struct{ at443, at8443 bool } // by the stranger
	for name, c := range map[string]struct {
		load string
		want reach
	}{
		"ufw deny from":            {user + "-s 203.0.113.2 -j DROP", reach{}},
		"ufw deny from to PORT":    {user + "-s 203.0.113.0/24 -p tcp -m multiport --dports 22,400:500 -j REJECT", reach{at8443: true}},
		"ufw deny in on from to":   {user + "-i wa+ -s 203.0.113.2 -d 203.0.113.1 -j DROP", reach{}},
		"on another link":          {user + "-i lan -s 203.0.113.2 -j DROP", reach{true, true}},
		"an earlier allow":         {user + "-p tcp --dport 443 -j ACCEPT; iptables -A ufw-user-input -s 203.0.113.2 -j DROP", reach{at443: true}},
		"fail2ban, in legacy":      {"iptables-legacy -N f2b; iptables-legacy -A INPUT -p tcp --dport 443 -j f2b; iptables-legacy -A f2b -s 203.0.113.2 -j REJECT", reach{at8443: true}},
		"a chain that logs, drops": {"iptables -N ban; iptables -A ban -j LOG; iptables -A ban -j DROP; iptables -A INPUT -s 203.0.113.2 -j ban", reach{}},
		"a zone's default":         {"iptables -N z; iptables -A z -p tcp --dport 22 -j ACCEPT; iptables -A z -j DROP; iptables -A INPUT -s 203.0.113.2 -j z", reach{true, true}},
		"an unknown condition":     {user + "-s 203.0.113.2 -p tcp --sport 9 -j DROP", reach{true, true}},
		"nftables":                 {nftInput("ip saddr { 198.51.100.0/24, 203.0.113.2-203.0.113.4 } th dport 8443 drop"), reach{at443: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBalancer(t, c.load)
			const list = "nft --handle --stateless list ruleset"
			rules := b.Run(list)
			expectConnection(t, b.office, "192.0.2.1:443", true, rules)
			expectConnection(t, b.stranger, "203.0.113.1:443", c.want.at443, rules)
			expectConnection(t, b.stranger, "203.0.113.1:8443", c.want.at8443, rules)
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
		"several links":               nftInput(`iifname { "lan", "wg0" } accept` + ban),
		"a named set": `nft 'table inet own { set office { type ipv4_addr; elements = { 192.0.2.2 }; }
			chain input { type filter hook input priority 0; ip saddr @office accept` + ban + `; }; }'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBalancer(t, load)
			expectConnection(t, b.office, "192.0.2.1:443", true, b.Run("nft list ruleset"))
		})
	}
}

func TestABanSparesTheClusterAndEndsWithItsRule(t *testing.T) {
	b := newBalancer(t, likeUFW+"iptables -A ufw-user-input -s 192.0.0.0/2 -j DROP")
	b.ensure(append([]Rule{{Chain: Forward, Out: "wdabc*", Source: netip.MustParsePrefix("192.0.2.0/24")}}, balancerRules...)...)
	rules := b.Run("nft list ruleset")
	expectConnection(t, b.office, "192.0.2.1:443", true, rules)
	expectConnection(t, b.stranger, "203.0.113.1:443", false, rules)
	b.Run("iptables -F ufw-user-input")
	b.ensure(balancerRules...)
	expectConnection(t, b.stranger, "203.0.113.1:443", true, b.Run("nft list ruleset"))
}
