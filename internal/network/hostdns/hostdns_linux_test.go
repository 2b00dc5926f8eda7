package hostdns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestMain(m *testing.M) {
	nstest.Isolate()
	goleak.VerifyTestMain(m)
}

const (
	testTimeout = 20 * time.Second
	self        = "10.208.0.1:7453"
)

type fixture struct {
	t   *testing.T
	dir string
}

// start serves on an address that the host gets only afterwards.
func start(t *testing.T, hosts, resolvConf string) fixture {
	f := fixture{t, t.TempDir()}
	f.write("hosts", hosts)
	f.write("resolv.conf", resolvConf)
	addr := netip.MustParseAddrPort(self)
	background(t, func(ctx context.Context) error {
		return serve(ctx, addr, newResolver(addr, filepath.Join(f.dir, "hosts"), filepath.Join(f.dir, "resolv.conf")))
	})
	nstest.Eventually(t, testTimeout, func() error {
		if nstest.Self(t).Run("ss -Hltn src %s", self) == "" {
			return errors.New("nothing listens")
		}
		return nil
	})
	nstest.Self(t).Run("ip address add 10.208.0.1/32 dev lo")
	t.Cleanup(func() { nstest.Self(t).Run("ip address del 10.208.0.1/32 dev lo") })
	return f
}

func background(t *testing.T, f func(context.Context) error) {
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := f(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(wg.Wait)
}

func (f fixture) write(name, text string) {
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o644); err != nil {
		f.t.Fatal(err)
	}
}

// upstream answers every query with the code and the given number of addresses, the first of which is its own.
func upstream(t *testing.T, ip string, code, count int) {
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		answer := new(dns.Msg).SetRcode(query, code)
		for i, a := 0, netip.MustParseAddr(ip); i < count; i, a = i+1, a.Next() {
			answer.Answer = append(answer.Answer,
				&dns.A{Hdr: dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: a.AsSlice()})
		}
		if w.RemoteAddr().Network() == "udp" {
			answer.Truncate(dns.MinMsgSize)
		}
		_ = w.WriteMsg(answer)
	})
	for _, server := range []*dns.Server{
		{PacketConn: silent(t, ip), Handler: handler}, {Listener: nstest.Self(t).Listen(ip + ":53"), Handler: handler},
	} {
		background(t, func(ctx context.Context) error { return run(ctx, server) })
	}
}

func silent(t *testing.T, ip string) net.PacketConn {
	c, err := net.ListenPacket("udp", ip+":53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func (f fixture) ask(network, name string, kind uint16) *dns.Msg {
	f.t.Helper()
	answer, _, err := (&dns.Client{Net: network, Timeout: testTimeout}).Exchange(new(dns.Msg).SetQuestion(name, kind), self)
	if err != nil {
		f.t.Fatal(err)
	}
	return answer
}

func (f fixture) expect(name string, kind uint16, want string) {
	f.t.Helper()
	for _, network := range []string{"udp", "tcp"} {
		answer := f.ask(network, name, kind)
		words := []string{dns.RcodeToString[answer.Rcode]}
		for _, rr := range answer.Answer {
			words = append(words, rr.(*dns.A).A.String())
		}
		if got := strings.Join(words, " "); got != want {
			f.t.Errorf("%s %s over %s: got %q, want %q", name, dns.TypeToString[kind], network, got, want)
		}
	}
}

func TestAnswers(t *testing.T) {
	upstream(t, "127.0.0.53", dns.RcodeSuccess, 1)
	f := start(t, "\ufeff127.0.0.1 localhost Registry.Test\r\n::1 localhost registry.test\r\n192.0.2.7 files # other.test\r\n", "nameserver 127.0.0.53\n")
	f.expect("HOST.wetdock.internal.", dns.TypeA, "NOERROR 10.208.0.1")
	f.expect("host.wetdock.internal.", dns.TypeAAAA, "NOERROR")
	f.expect("service.wetdock.internal.", dns.TypeA, "NXDOMAIN")
	f.expect("registry.test.", dns.TypeA, "NOERROR 10.208.0.1")
	f.expect("registry.test.", dns.TypeAAAA, "NOERROR")
	f.expect("localhost.", dns.TypeA, "NOERROR 127.0.0.1")
	f.expect("files.", dns.TypeA, "NOERROR 192.0.2.7")
	f.expect("other.test.", dns.TypeA, "NOERROR 127.0.0.53")
	f.expect("test.", dns.TypeAXFR, "REFUSED")
}

func TestFollowsTheHostsFiles(t *testing.T) {
	for _, ip := range []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"} {
		upstream(t, ip, dns.RcodeSuccess, 1)
	}
	f := start(t, "", "nameserver 127.0.0.2\n")
	f.expect("a.test.", dns.TypeA, "NOERROR 127.0.0.2")
	f.write("resolv.conf", "nameserver 127.0.0.3\n")
	f.expect("a.test.", dns.TypeA, "NOERROR 127.0.0.3")

	nstest.Self(t).Run("ln -sf stub %s/resolv.conf", f.dir)
	f.expect("a.test.", dns.TypeA, "NOERROR 127.0.0.1")
	f.write("stub", "nameserver 127.0.0.2\n")
	nstest.Self(t).Run("touch -d yesterday %[1]s/stub %[1]s/hosts", f.dir)
	f.expect("a.test.", dns.TypeA, "NOERROR 127.0.0.2")
	f.write("hosts", "192.0.2.9 a.test\n")
	f.expect("a.test.", dns.TypeA, "NOERROR 192.0.2.9")
}

func TestTriesTheNextServer(t *testing.T) {
	silent(t, "127.0.0.2")
	upstream(t, "127.0.0.3", dns.RcodeServerFailure, 0)
	upstream(t, "127.0.0.4", dns.RcodeSuccess, 1)
	upstream(t, "127.0.0.5", dns.RcodeNameError, 0)
	f := start(t, "", "nameserver 127.0.0.2\nnameserver 127.0.0.3\nnameserver 127.0.0.4\n")
	f.expect("a.test.", dns.TypeA, "NOERROR 127.0.0.4")
	f.write("resolv.conf", "nameserver 127.0.0.5\nnameserver 127.0.0.4\n")
	f.expect("a.test.", dns.TypeA, "NXDOMAIN")
}

func TestFailsAtOnceWithoutARoute(t *testing.T) {
	f := start(t, "", "nameserver 203.0.113.1\nnameserver 127.0.0.9\n")
	began := time.Now()
	f.expect("a.test.", dns.TypeA, "SERVFAIL")
	if took := time.Since(began); took >= 2*queryTimeout {
		t.Errorf("two queries waited for their time to run out: %v", took)
	}
}

func TestLargeAnswersComeOverTCP(t *testing.T) {
	upstream(t, "127.0.0.1", dns.RcodeSuccess, 100)
	f := start(t, "", "")
	if !f.ask("udp", "a.test.", dns.TypeA).Truncated {
		t.Error("the answer over UDP is not marked as truncated")
	}
	if got := len(f.ask("tcp", "a.test.", dns.TypeA).Answer); got != 100 {
		t.Errorf("got %d addresses over TCP", got)
	}
}

func TestSurvivesGarbage(t *testing.T) {
	f := start(t, "", "")
	for _, network := range []string{"udp", "tcp"} {
		for _, garbage := range []string{"x", "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00", strings.Repeat("\x01", 9000)} {
			c, err := net.Dial(network, self)
			if err != nil {
				t.Fatal(err)
			}
			fmt.Fprint(c, garbage)
			c.Close()
		}
	}
	f.expect("host.wetdock.internal.", dns.TypeA, "NOERROR 10.208.0.1")
}

func TestOneClientCannotTakeEverySlot(t *testing.T) {
	r := newResolver(netip.MustParseAddrPort(self), "", "")
	query := new(dns.Msg).SetQuestion("a.test.", dns.TypeA)
	first := netip.MustParseAddr("10.208.4.2")
	var admitted []int
	for client := first; len(admitted) < 5; client = client.Next() {
		n := 0
		for r.admit(client) {
			n++
		}
		admitted = append(admitted, n)
	}
	if diff := cmp.Diff([]int{256, 256, 256, 256, 0}, admitted); diff != "" {
		t.Error(diff)
	}
	if got := r.resolve(t.Context(), "udp", first, query).Rcode; got != dns.RcodeRefused {
		t.Errorf("past the limit: %s", dns.RcodeToString[got])
	}
	r.release(first)
	if !r.admit(first) {
		t.Error("a freed slot was not given out again")
	}
}

func TestATakenPortIsAnError(t *testing.T) {
	nstest.Self(t).Listen("127.0.0.1:7453")
	if err := Serve(t.Context(), netip.MustParseAddrPort("127.0.0.1:7453")); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v", err)
	}
}
