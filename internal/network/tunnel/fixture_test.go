//go:build linux

package tunnel

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/tunnel/tunneltest"
)

const testTimeout = 30 * time.Second

func TestMain(m *testing.M) { tunneltest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func tcpPair() (a, b *net.TCPConn) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	a = must(net.Dial("tcp", l.Addr().String())).(*net.TCPConn)
	return a, must(l.Accept()).(*net.TCPConn)
}

func unixPair() (a, b *net.UnixConn) {
	fds := must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	open := func(fd int) *net.UnixConn {
		f := os.NewFile(uintptr(fd), "pair")
		defer f.Close()
		return must(net.FileConn(f)).(*net.UnixConn)
	}
	return open(fds[0]), open(fds[1])
}

// pair is both ends of a session, over TLS.
type pair struct {
	t         *testing.T
	near, far *Session
	arrivals  chan *Stream // that near opened, accepted
	running   sync.WaitGroup
}

func newPair(t *testing.T, opts Options) *pair {
	a, b := tcpPair()
	return newPairOver(t, a, b, opts)
}

func testConfig(t *testing.T) *tls.Config {
	config := tunneltest.NewCA(t).Config(pkix.Name{CommonName: "peer"}, "gateway")
	config.ServerName = "gateway"
	return config
}

func newPairOver(t *testing.T, a, b net.Conn, opts Options) *pair {
	p := &pair{t: t, arrivals: make(chan *Stream, 2*maxStreams)}
	if opts.Handle == nil {
		opts.Handle = func(st *Stream) {
			st.Accept()
			p.arrivals <- st
		}
	}
	config, admitted := testConfig(t), make(chan struct{})
	p.running.Go(func() {
		p.far = must(Handshake(t.Context(), b, config)).Admit(opts)
		close(admitted)
		_ = p.far.Run(t.Context())
	})
	p.near = must(Connect(t.Context(), a, config, Hello{Role: RoleStreams}, Options{Handle: opts.Handle}))
	p.running.Go(func() { _ = p.near.Run(t.Context()) })
	<-admitted
	t.Cleanup(p.running.Wait)
	return p
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func (p *pair) streams() (near, far *Stream) {
	ctx, cancel := context.WithTimeout(p.t.Context(), testTimeout)
	defer cancel()
	return must(p.near.Dial(ctx, KindDial, "target")), <-p.arrivals
}

// joined is a stream as the product uses it: a Unix socket at the gateway, and TCP at the agent.
func (p *pair) joined() (near, far halfCloser) {
	a, b := p.streams()
	near, innerNear := unixPair()
	far, innerFar := tcpPair()
	p.running.Go(func() { Join(a, innerNear) })
	p.running.Go(func() { Join(innerFar, b) })
	return near, far
}

// forEachMode runs test with each way of using a stream.
func forEachMode(t *testing.T, test func(t *testing.T, p *pair, open func() (near, far halfCloser))) {
	bare := func(p *pair) (halfCloser, halfCloser) { return p.streams() }
	for name, mode := range map[string]func(*pair) (halfCloser, halfCloser){
		"bare":   bare,
		"joined": (*pair).joined,
		"chained": func(p *pair) (halfCloser, halfCloser) {
			near, a := p.streams()
			b, far := p.streams()
			p.running.Go(func() { Join(a, b) })
			return near, far
		},
		"not a socket": bare,
	} {
		t.Run(name, func(t *testing.T) {
			var a, b net.Conn
			if a, b = tcpPair(); name == "not a socket" {
				a, b = struct{ net.Conn }{a}, struct{ net.Conn }{b}
			}
			p := newPairOver(t, a, b, Options{})
			test(t, p, func() (near, far halfCloser) {
				near, far = mode(p)
				for _, c := range []net.Conn{near, far} {
					_ = c.SetDeadline(time.Now().Add(testTimeout))
					t.Cleanup(func() { c.Close() })
				}
				return near, far
			})
		})
	}
}

// awaitSettled fails unless both ends forget every stream and have their whole budget back.
func (p *pair) awaitSettled() {
	p.t.Helper()
	nstest.Eventually(p.t, testTimeout, func() error {
		for _, s := range []*Session{p.near, p.far} {
			if streams, grown := s.inUse(); streams != 0 || grown != 0 {
				return fmt.Errorf("%d streams and %d bytes of growth are still in use", streams, grown)
			}
		}
		return nil
	})
}

func (s *Session) inUse() (streams, grown int) {
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	return 2*maxStreams - s.budget.streams, sessionGrowth - s.budget.growth
}

func noise(seed byte, n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(p)
	return p
}

// transfer sends data and a half-close, and checks that just that arrives.
func transfer(from, to halfCloser, data []byte) error {
	sent := make(chan error, 1)
	go func() {
		_, err := from.Write(data)
		_ = from.CloseWrite()
		sent <- err
	}()
	got, err := io.ReadAll(to)
	if err != nil || string(got) != string(data) {
		return fmt.Errorf("got %d of %d bytes, equal: %v, error: %w", len(got), len(data), string(got) == string(data), err)
	}
	return <-sent
}
