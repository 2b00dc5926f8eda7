package podnet

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

const (
	agentEnv = "PODNET_TEST_AGENT"
	// testTimeout has much slack, for an overloaded machine.
	testTimeout = time.Minute
	// bulk is many full-size packets.
	bulk = 256 << 10
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(agentEnv); dir != "" {
		runAgent(dir)
		return
	}
	_ = flag.Set("test.parallel", "6") // These tests mostly wait.
	nstest.Main(m)
}

// message is what a test and its agents send each other.
type message struct {
	Packet []byte
	Config *Config
	// Services is the URL of an API server whose Services the agent is to follow.
	Services string
	Applied  *string // the error, or ""
	Status   *status
}

type status struct {
	Endpoints []netip.Addr
	Paths     map[string]Path
}

// outbox writes messages in order, and like a real relay drops packets that it has no room for.
type outbox chan message

func (o outbox) offer(packet []byte) {
	if len(o) < cap(o)/2 {
		o <- message{Packet: slices.Clone(packet)}
	}
}

func (o outbox) drain(ctx context.Context, w io.Writer) {
	for enc := json.NewEncoder(w); ; {
		select {
		case n := <-o:
			_ = enc.Encode(n)
		case <-ctx.Done():
			return
		}
	}
}

// runAgent is a process of its own, so that all its threads are in the machine's namespace and it can be killed.
func runAgent(dir string) {
	ctx, out := context.Background(), make(outbox, 4096)
	var n *Network
	n = New(Options{StateDir: dir, CNIDir: filepath.Join(dir, "cni"), Send: out.offer, OnChange: func() {
		out <- message{Status: &status{n.Endpoints(), n.Paths()}}
	}})
	go out.drain(ctx, os.Stdout)
	go func() { log.Fatal(n.Run(ctx)) }()
	for dec := json.NewDecoder(os.Stdin); ; {
		var in message
		if dec.Decode(&in) != nil {
			return
		}
		if in.Services != "" {
			go func() { _ = n.FollowServices(ctx, http.DefaultClient, in.Services) }()
			continue
		}
		if in.Config == nil {
			n.Deliver(in.Packet)
			continue
		}
		go func() {
			result := ""
			if err := n.Apply(ctx, *in.Config); err != nil {
				result = err.Error()
			}
			out <- message{Applied: &result}
		}()
	}
}

// cluster plays the service and the gateway.
type cluster struct {
	t         *testing.T
	machines  []*machine
	relayDown atomic.Bool
	relayed   atomic.Int64 // packets other than probes

	mu sync.Mutex // guards each machine's status and inbox
}

type machine struct {
	*nstest.Host
	c      *cluster
	name   string
	dir    string
	config Config
	claims []netip.Addr // if set, what peers get in place of its endpoints

	applied chan string
	stop    func()
	inbox   outbox
	status  status
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return &cluster{t: t}
}

// add creates a machine that has a strict reverse-path filter and does not forward.
func (c *cluster) add(name string) *machine {
	i := byte(len(c.machines) + 1)
	m := &machine{Host: nstest.NewHost(c.t), c: c, name: name, dir: c.t.TempDir(), config: Config{
		MachineID: randomid.New(),
		Address:   netip.AddrFrom4([4]byte{10, 208, 4, 1 + i}),
		PodRange:  netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 244, i, 0}), 24),
		NodeRange: netip.MustParsePrefix("10.208.4.0/22"), ClusterPodRange: netip.MustParsePrefix("10.244.0.0/16"),
		ServiceRange: netip.MustParsePrefix("10.96.0.0/16"),
		CNI:          true,
	}}
	m.Run("cd /proc/sys/net/ipv4; echo 0 >ip_forward; echo 1 >conf/all/rp_filter; echo 1 >conf/default/rp_filter")
	c.machines = append(c.machines, m)
	return m
}

// up starts the agents, and sends each the others' endpoints.
func (c *cluster) up() {
	for _, m := range c.machines {
		m.start()
	}
	c.publish()
	for _, m := range c.machines {
		m.await("a first report", func(s status) bool { return s.Paths != nil && (len(s.Endpoints) > 0 || !m.config.direct()) })
	}
	c.publish()
}

func (c *cluster) publish() {
	c.t.Helper()
	for _, m := range c.machines {
		if err := m.apply(); err != "" {
			c.t.Fatalf("%s: %s", m.name, err)
		}
	}
}

func (m *machine) apply() string {
	config := m.config
	for _, p := range m.c.machines {
		endpoints := p.report().Endpoints
		if p.claims != nil {
			endpoints = p.claims
		}
		config.Peers = append(config.Peers, Peer{p.config.MachineID, p.name, p.config.Address, p.config.PodRange, p.config.Local, endpoints})
	}
	m.inbox <- message{Config: &config}
	select {
	case result := <-m.applied:
		return result
	case <-time.After(testTimeout):
		return "Apply did not return"
	}
}

func (m *machine) start() {
	t := m.c.t
	self, _ := os.Executable()
	var logs bytes.Buffer
	cmd := m.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), agentEnv+"="+m.dir), &logs
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	inbox := make(outbox, 4096)
	m.c.mu.Lock()
	m.inbox, m.applied = inbox, make(chan string, 1)
	m.c.mu.Unlock()
	var wg sync.WaitGroup
	wg.Go(func() { inbox.drain(ctx, stdin) })
	wg.Go(func() { m.listen(stdout) })
	m.stop = sync.OnceFunc(func() {
		cancel()
		_ = cmd.Process.Kill()
		wg.Wait()
		_ = cmd.Wait()
		if strings.Contains(logs.String(), "DATA RACE") {
			t.Fail()
		}
		t.Logf("agent of %s:\n%s", m.name, &logs)
	})
	t.Cleanup(m.stop)
}

func (m *machine) listen(r io.Reader) {
	for dec := json.NewDecoder(r); ; {
		var n message
		if dec.Decode(&n) != nil {
			return
		}
		m.c.mu.Lock()
		switch {
		case n.Applied != nil:
			m.applied <- *n.Applied
		case n.Status != nil:
			m.status = *n.Status
		default:
			m.c.relay(m, n.Packet)
		}
		m.c.mu.Unlock()
	}
}

func (c *cluster) relay(from *machine, packet []byte) {
	owns := func(m *machine, field []byte) bool {
		addr := netip.AddrFrom4([4]byte(field))
		return addr == m.config.Address || m.config.PodRange.Contains(addr)
	}
	for _, to := range c.machines {
		if !c.relayDown.Load() && owns(from, packet[12:]) && owns(to, packet[16:]) {
			to.inbox.offer(packet)
			if !isProbe(packet) {
				c.relayed.Add(1)
			}
		}
	}
}

func (m *machine) report() status {
	m.c.mu.Lock()
	defer m.c.mu.Unlock()
	return m.status
}

func (m *machine) await(what string, ok func(status) bool) {
	m.c.t.Helper()
	nstest.Eventually(m.c.t, testTimeout, func() error {
		if s := m.report(); !ok(s) {
			return fmt.Errorf("%s waits for %s, and has %v", m.name, what, s)
		}
		return nil
	})
}

func (c *cluster) awaitPath(a, b *machine, want Path) {
	c.t.Helper()
	start := time.Now()
	a.await(string(want), func(s status) bool { return s.Paths[b.name] == want })
	b.await(string(want), func(s status) bool { return s.Paths[a.name] == want })
	c.t.Logf("%s and %s: %s after %v", a.name, b.name, want, time.Since(start).Round(time.Millisecond))
}

// leave runs Remove as another process would: with nothing but the state file.
func (m *machine) leave() {
	m.c.t.Helper()
	m.stop()
	if err := netns.Do(m.Path(), func() error { return Remove(context.Background(), m.dir) }); err != nil {
		m.c.t.Fatal(err)
	}
}

// A site is a namespace with a server that echoes, after a line with its client's address.
type site struct {
	*nstest.Host
	addr string
}

// withPort adds port 80 to an address that has none.
func withPort(addr string) string {
	if _, err := netip.ParseAddrPort(addr); err == nil {
		return addr
	}
	return net.JoinHostPort(strings.Trim(addr, "[]"), "80")
}

func serve(t *testing.T, h *nstest.Host, addr any) site {
	l := h.Listen(withPort(fmt.Sprint(addr)))
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				fmt.Fprintln(conn, conn.RemoteAddr().(*net.TCPAddr).IP)
				_, _ = io.Copy(conn, struct{ io.Reader }{conn})
			}()
		}
	}()
	return site{h, fmt.Sprint(addr)}
}

// pod is linked to the machine as the ptp plugin would do it.
func (m *machine) pod() site {
	gateway := m.config.PodRange.Addr().Next()
	pod := nstest.NewHost(m.c.t)
	m.Connect("veth1", gateway.String()+"/32", pod, "eth0", gateway.Next().String()+"/32")
	m.Run("ip route add %v dev veth1 scope host", gateway.Next())
	pod.Run("ip route add default via %v dev eth0 onlink", gateway)
	return serve(m.c.t, pod, gateway.Next())
}

// kubeProxy makes 10.96.0.10 lead to the backend, with the marks and priorities of the real one.
func (m *machine) kubeProxy(backend string) {
	m.Run(`nft -f - <<E
table ip kube-proxy {
	chain services { ip daddr 10.96.0.10 ip saddr != 10.244.0.0/16 meta mark set mark | 0x4000; ip daddr 10.96.0.10 dnat to %s; }
	chain nat-prerouting { type nat hook prerouting priority -100; jump services; }
	chain nat-output { type nat hook output priority -100; jump services; }
	chain nat-postrouting { type nat hook postrouting priority 100; mark & 0x4000 != 0 meta mark set mark ^ 0x4000 masquerade; }
}
E`, backend)
}

// exchange sends bulk to a site and back, and returns the address that the site saw.
func exchange(from *nstest.Host, to string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := from.Dial(ctx, "tcp", withPort(to))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testTimeout / 3))
	go func() { _, _ = conn.Write(make([]byte, bulk)) }()
	r := bufio.NewReader(conn)
	seen, err := r.ReadString('\n')
	if err == nil {
		_, err = io.CopyN(io.Discard, r, bulk)
	}
	return strings.TrimSpace(seen), err
}

func (c *cluster) reaches(from *nstest.Host, to string, as any) {
	c.t.Helper()
	nstest.Eventually(c.t, testTimeout, func() error {
		seen, err := exchange(from, to, 2*time.Second)
		if err == nil && seen != fmt.Sprint(as) {
			c.t.Fatalf("%s saw the client as %s, want %v", to, seen, as)
		}
		return err
	})
}

// connected checks two pods both ways, and that the relay carries their packets only if it is the path.
func (c *cluster) connected(a, b site, by Path) {
	c.t.Helper()
	before := c.relayed.Load()
	c.reaches(a.Host, b.addr, a.addr)
	c.reaches(b.Host, a.addr, b.addr)
	if relayed := c.relayed.Load() - before; (relayed > bulk/MTU) != (by == PathRelay) {
		c.t.Fatalf("the path is %s, and %d packets were relayed", by, relayed)
	}
}

func (c *cluster) blocked(from *nstest.Host, to string) {
	c.t.Helper()
	if seen, err := exchange(from, to, 500*time.Millisecond); err == nil {
		c.t.Fatalf("%s was reached, from %s", to, seen)
	}
}

// A lan is a switch, and its namespace is the router too.
type lan struct {
	*nstest.Host
	router string
	ports  int
}

func newLAN(t *testing.T, router string) *lan {
	l := &lan{Host: nstest.NewHost(t), router: router}
	l.Run("ip link add lan type bridge; ip address add %s/24 dev lan; ip link set lan up; echo 1 >/proc/sys/net/ipv4/ip_forward", router)
	l.Run("f=/proc/sys/net/bridge/bridge-nf-call-iptables; [ ! -e $f ] || echo 0 >$f")
	return l
}

func (l *lan) plug(h *nstest.Host, addr string) {
	l.ports++
	l.Connect(fmt.Sprint("port", l.ports), "", h, "eth0", addr)
	l.Run("ip link set port%d master lan", l.ports)
	h.Run("ip route add default via %s dev eth0 onlink", l.router)
}

// filter replaces what the switch does to the frames that cross it.
func (l *lan) filter(rules string) {
	l.Run(`nft 'table bridge test; delete table bridge test; table bridge test { chain forward { type filter hook forward priority 0; %s; }; }'`, rules)
}

// linkTo joins two routers.
func (l *lan) linkTo(other *lan) {
	l.Connect("wan", "198.51.100.1/24", other.Host, "wan", "198.51.100.2/24")
	l.Run("ip route add default via 198.51.100.2")
	other.Run("ip route add default via 198.51.100.1")
}

// behindNAT lets nothing in but replies.
func (l *lan) behindNAT() {
	l.Run(`nft -f - <<E
table ip nat {
	chain out { type nat hook postrouting priority 100; oifname wan masquerade; }
	chain in { type filter hook forward priority 0; iifname wan ct state != { established, related } drop; }
}
E`)
}

// neighbours are two joined machines on one link.
func neighbours(t *testing.T) (c *cluster, l *lan, a, b *machine) {
	c, l = newCluster(t), newLAN(t, "192.168.1.1")
	a, b = c.add("a"), c.add("b")
	l.plug(a.Host, "192.168.1.10/24")
	l.plug(b.Host, "192.168.1.11/24")
	return c, l, a, b
}
