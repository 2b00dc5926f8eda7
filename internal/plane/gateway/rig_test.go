//go:build linux

package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/tunnel/tunneltest"
	"github.com/wetdock/wetdock/internal/network/tunnel/uplink"
	"github.com/wetdock/wetdock/internal/wire"
)

const deadline = 30 * time.Second

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	tunneltest.Main(m)
}

// cluster is a front door, a gateway, and a fake API server. Its agents share the test's namespace, where all
// of 10.0.0.0/8 is local. A test distinguishes them by their metrics.
type cluster struct {
	t           *testing.T
	ca          *tunneltest.CA
	dir, door   string
	config      Config
	client      *Client
	ready       atomic.Bool // what /readyz answers
	probes      atomic.Int64
	stopAPI     func()
	stopGateway func()
}

var ports atomic.Int32

// freeAddress returns an address whose port is below the ephemeral range.
func freeAddress() string { return fmt.Sprintf("127.0.0.1:%d", 20000+ports.Add(1)) }

func machine(n int) Machine {
	return Machine{
		ID: fmt.Sprintf("machineaa%c", 'a'+n), Name: fmt.Sprintf("n%d", n),
		Address: netip.AddrFrom4([4]byte{10, 208, 0, byte(n)}), PodRange: netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", n)),
	}
}

func newCluster(t *testing.T, machines int) *cluster {
	nstest.Self(t).Run("ip route replace local 10.0.0.0/8 dev lo")
	c := &cluster{t: t, ca: tunneltest.NewCA(t), dir: t.TempDir(), door: freeAddress()}
	c.config = Config{
		ClusterID: randomid.New(), ClusterName: "dev", Local: freeAddress(), APIServer: freeAddress(),
		DoorSocket: c.path("door"), EgressSocket: c.path("egress"), ReadyFile: c.path("ready"),
		ServiceRange: netip.MustParsePrefix("10.96.0.0/16"),
	}
	c.issue(c.ca)
	probe := &c.config.APIProbe
	probe.CA, probe.Cert, probe.Key = c.ca.Files(c.path("probe"), pkix.Name{CommonName: "probe"})
	for n := range machines {
		c.config.Machines = append(c.config.Machines, machine(n+1))
	}
	c.save()
	c.stopAPI = c.startAPI("first")
	c.start(func(ctx context.Context) error {
		return frontdoor.Serve(ctx, frontdoor.Config{Listen: []string{c.door}, Socket: func(string) string { return c.path("door") }})
	})
	c.client = NewClient(c.door, c.config.ClusterID, c.ca.Config(wire.Identity{}.Subject()))
	t.Cleanup(c.client.Close)
	c.startGateway()
	return c
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) eventually(check func() error) {
	c.t.Helper()
	nstest.Eventually(c.t, deadline, check)
}

func (c *cluster) issue(ca *tunneltest.CA) {
	c.config.CA, c.config.Cert, c.config.Key = ca.Files(c.path("tunnel"), pkix.Name{CommonName: "gateway"}, wire.DoorTunnel.Name(c.config.ClusterID, wire.Domain))
}

func (c *cluster) save() {
	data, err := json.Marshal(c.config)
	c.check(errors.Join(err, atomicfile.WriteDerived(c.path("config"), data, 0o600)))
}

// start runs f until stop is called or the test ends.
func (c *cluster) start(f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	done := make(chan error, 1)
	go func() { done <- f(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			c.t.Error(err)
		}
	})
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) startGateway() {
	c.stopGateway = c.start(func(ctx context.Context) error { return Run(ctx, c.path("config")) })
	c.eventually(func() error { _, err := c.client.Status(c.t.Context()); return err })
}

// startAPI serves its name at the configured address.
func (c *cluster) startAPI(name string) (stop func()) {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s ready=%v", name, c.ready.Load()) })
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		c.probes.Add(1)
		if !c.ready.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	config := c.ca.Config(pkix.Name{CommonName: "api"}, "localhost", c.apiName())
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return c.serveHTTP(tls.NewListener(nstest.Self(c.t).Listen(c.config.APIServer), config), mux)
}

func (c *cluster) serveHTTP(l net.Listener, h http.Handler) (stop func()) {
	return c.start(func(ctx context.Context) error {
		server := &http.Server{Handler: h}
		defer context.AfterFunc(ctx, func() { server.Close() })()
		_ = server.Serve(l)
		return server.Close()
	})
}

func (c *cluster) apiName() string { return wire.DoorAPI.Name(c.config.ClusterID, wire.Domain) }

// apiGetter returns a function that calls the fake API server at an address, on a new connection each time.
func (c *cluster) apiGetter() func(address string) string {
	config := c.ca.Config(pkix.Name{CommonName: "admin"})
	config.ServerName = c.apiName()
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
	return func(address string) string { return get(transport, "https://"+address) }
}

// get returns the body, or the error's text.
func get(transport *http.Transport, url string) string {
	resp, err := (&http.Client{Transport: transport, Timeout: deadline}).Get(url)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return string(body)
}

type node struct {
	*uplink.Uplink
	registry *prometheus.Registry
	packets  chan []byte
	stop     func()
}

func (c *cluster) identity(n int) *tls.Config {
	return c.ca.Config(wire.Identity{ClusterID: c.config.ClusterID, MachineID: machine(n).ID}.Subject())
}

func (c *cluster) startAgent(identity *tls.Config, changes ...func(*uplink.Config)) *node {
	n := &node{registry: prometheus.NewRegistry(), packets: make(chan []byte, 1024)}
	config := uplink.Config{
		FrontDoor: c.door, ClusterID: c.config.ClusterID, Version: "1.2.3", Registry: n.registry,
		TLS:     func() *tls.Config { return identity },
		Policy:  func() uplink.Policy { return uplink.Policy{} },
		Packets: func(p []byte) { n.packets <- append([]byte(nil), p...) },
	}
	for _, change := range changes {
		change(&config)
	}
	n.Uplink = uplink.New(config)
	n.stop = c.start(n.Run)
	return n
}

// join starts machine n's agent, and waits for its tunnel.
func (c *cluster) join(n int, changes ...func(*uplink.Config)) *node {
	c.t.Helper()
	a := c.startAgent(c.identity(n), changes...)
	c.awaitState(a, "<nil>")
	c.awaitTunnel(n, true)
	return a
}

// awaitState waits for an error with the text, or for a tunnel if the text is "<nil>".
func (c *cluster) awaitState(n *node, want string) {
	c.t.Helper()
	c.eventually(func() error {
		if up, err := n.State(); up != (want == "<nil>") || !strings.Contains(fmt.Sprint(err), want) {
			return fmt.Errorf("connected: %v, with %w; want %q", up, err, want)
		}
		return nil
	})
}

func (c *cluster) awaitTunnel(n int, connected bool) (state Tunnel) {
	c.t.Helper()
	c.eventually(func() error {
		status, err := c.client.Status(c.t.Context())
		state = status.Machines[machine(n).ID]
		if err == nil && state.Connected != connected {
			err = fmt.Errorf("the tunnel is %+v", state)
		}
		return err
	})
	return state
}

func (n *node) counter(name string) int {
	families, _ := n.registry.Gather()
	for _, f := range families {
		if f.GetName() == name {
			return int(f.GetMetric()[0].GetCounter().GetValue())
		}
	}
	return -1
}

// echo serves at every address, and returns its port.
func (c *cluster) echo() (port string) {
	l := nstest.Self(c.t).Listen(":0")
	c.start(func(ctx context.Context) error {
		return frontdoor.Accept(ctx, l, func(conn net.Conn) {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			_, _ = io.Copy(conn, struct{ io.Reader }{conn})
		})
	})
	return fmt.Sprintf(":%d", l.Addr().(*net.TCPAddr).Port)
}

// connect dials as the API server does. Its error is the status that the API server would forward.
func (c *cluster) connect(target string) (net.Conn, error) {
	conn, err := unixsock.Dial("unix", c.config.EgressSocket)
	if err != nil {
		return nil, err
	}
	c.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(deadline))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", target)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // The body is the connection.
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	return conn, nil
}

// echoes checks that the connection returns what it is sent, after a half-close.
func echoes(conn net.Conn, err error) error {
	if err != nil {
		return err
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "hello")
	_ = conn.(interface{ CloseWrite() error }).CloseWrite()
	if got, err := io.ReadAll(conn); string(got) != "hello" || err != nil {
		return fmt.Errorf("the echo is %q: %w", got, err)
	}
	return nil
}

func (c *cluster) mustRefuse(target, want string) {
	c.t.Helper()
	if _, err := c.connect(target); err == nil || !strings.Contains(err.Error(), want) {
		c.t.Errorf("%s: got %v, want %q", target, err, want)
	}
}

// drop discards packets that match, in both directions, until heal is called.
func (c *cluster) drop(matches ...string) (heal func()) {
	table := "t" + randomid.New()
	nstest.Self(c.t).Run("nft 'table ip %s { chain in { type filter hook input priority 0; %s drop; }; }'", table, strings.Join(matches, " drop; "))
	heal = sync.OnceFunc(func() { nstest.Self(c.t).Run("nft delete table ip %s", table) })
	c.t.Cleanup(heal)
	return heal
}
