package dataplane

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/router"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func node(n byte) netip.Addr { return netip.AddrFrom4([4]byte{10, 208, 4, n}) }

func TestChooseBackends(t *testing.T) {
	const checkPort = 30000
	// Each letter is a node: passing, failing, unknown, draining, excluded, restarting, or passing or restarting (R) with no pod.
	for _, c := range []struct {
		nodes string
		local bool
		want  string
	}{
		{"pfn", false, "pn"},
		{"pfn", true, "p"},
		{"pdx", false, "p"},
		{"fdx", false, "d"},
		{"pdx", true, "pd"},
		{"pr", false, "p"},
		{"fr", false, "r"},
		{"rR", true, "r"},
		{"fx", false, ""},
		{"fu", false, "soon"},
		{"", false, ""},
	} {
		var nodes []Node
		h, s := health{}, Service{}
		for i, letter := range c.nodes {
			n := Node{Name: string(letter), Address: node(byte(i + 2)), Draining: letter == 'd', Excluded: letter == 'x'}
			alive, pods := netip.AddrPortFrom(n.Address, healthzPort), netip.AddrPortFrom(n.Address, checkPort)
			nodes = append(nodes, n)
			h[alive] = passing
			h[pods] = passing
			switch letter {
			case 'f':
				h[alive] = failing
			case 'u':
				h[alive] = unknown
			case 'r':
				h[alive] = restarting
			case 'R':
				h[alive], h[pods] = restarting, failing
			case 'n':
				h[pods] = failing
			}
		}
		if c.local {
			s.HealthCheckPort = checkPort
		}
		backends, pending := chooseBackends(nodes, s, h)
		got := ""
		for _, n := range backends {
			got += n.Name
		}
		if got == "" && pending {
			got = "soon"
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOnlyARecentRefusalCountsAsARestart(t *testing.T) {
	refusal := fmt.Errorf("dial: %w", syscall.ECONNREFUSED)
	for name, c := range map[string]struct {
		was, want   probeState
		err         error
		sinceAnswer time.Duration
	}{
		"kube-proxy restarts":          {passing, restarting, refusal, 2 * time.Second},
		"it is still starting":         {restarting, restarting, refusal, restartTimeout - time.Second},
		"it does not come back":        {restarting, failing, refusal, restartTimeout},
		"the node is silent":           {passing, failing, context.DeadlineExceeded, 2 * time.Second},
		"the node boots with no rules": {failing, failing, refusal, 3 * time.Second},
		"the port has never answered":  {unknown, failing, refusal, 0},
	} {
		if got := stateAfterTimeout(c.was, c.err, c.sinceAnswer); got != c.want {
			t.Errorf("%s: got the state %d, want %d", name, got, c.want)
		}
	}
}

func TestRulesFollowHealthAndSurviveARestart(t *testing.T) {
	self, nodes := nstest.Self(t), nstest.NewHost(t)
	self.Connect(router.Bridge, "10.208.4.1/22", nodes, "eth0", "10.208.4.2/22")
	nodes.Run("ip address add 10.208.4.3/22 dev eth0")
	var second atomic.Int32
	second.Store(http.StatusOK)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Host, "10.208.4.3") {
			w.WriteHeader(int(second.Load()))
		}
	})}
	l := nodes.Listen(fmt.Sprint(":", healthzPort))
	go func() { _ = server.Serve(l) }()
	defer server.Close()

	dir, virtual := Dir(t.TempDir()), netip.MustParseAddr("10.215.0.1")
	start := func() (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() {
			if err := Run(ctx, dir); err != nil {
				t.Error(err)
			}
		})
		t.Cleanup(running.Wait)
		return func() { cancel(); running.Wait() }
	}
	backends := func(want ...string) {
		t.Helper()
		nstest.Eventually(t, time.Minute, func() error {
			if report, err := dir.Report(t.Context()); err != nil || !slices.Equal(report[virtual].Backends, want) {
				return fmt.Errorf("want %v in %v (%w)", want, report, err)
			}
			return nil
		})
	}
	stop := start()
	err := dir.Apply(t.Context(), Config{
		Block:    netip.MustParsePrefix("10.208.4.0/22"),
		Nodes:    []Node{{Name: "one", Address: node(2)}, {Name: "two", Address: node(3)}},
		Services: []Service{{Virtual: virtual, Published: netip.MustParseAddr("203.0.113.8"), AffinitySeconds: 60}},
	})
	if err != nil {
		t.Fatal(err)
	}
	backends("one", "two")
	second.Store(http.StatusServiceUnavailable)
	backends("one")

	const state = "nft --handle list ruleset; ip rule; ip -4 route show table all"
	before := self.Run(state)
	stop()
	start()
	backends("one")
	if after := self.Run(state); after != before {
		t.Errorf("a restart changed the kernel from\n%s\nto\n%s", before, after)
	}
	server.Close()
	backends()
}
