//go:build e2e && linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// An expected reply may take replyTimeout. A reply that must not arrive is awaited for noReplyTimeout.
const (
	replyTimeout   = 3 * time.Second
	noReplyTimeout = 300 * time.Millisecond
)

// echoClient is a client of the echo server, in a network namespace. If address is empty, the kernel picks the source address.
type echoClient struct {
	*nstest.Host
	address string
}

// echoReply is the echo server's reply: its pod's name, and the client address that it sees.
type echoReply struct{ pod, client string }

// echoConn is an open TCP connection or UDP flow.
type echoConn struct {
	net.Conn
	replies *bufio.Reader
}

// udpFlows allocates UDP source ports above the kernel's ephemeral range. The kernel picks ports at random, and a
// repeated port would continue the old flow.
var udpFlows atomic.Uint32

func (c echoClient) dial(network, addr string, timeout time.Duration) (l echoConn, err error) {
	dialer := net.Dialer{Timeout: timeout}
	if source, err := netip.ParseAddr(c.address); network == "udp" {
		dialer.LocalAddr = &net.UDPAddr{IP: source.AsSlice(), Port: 61000 + int(udpFlows.Add(1)%4500)}
	} else if err == nil {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
	}
	err = netns.Do(c.Path(), func() (err error) { l.Conn, err = dialer.Dial(network, addr); return err })
	l.replies = bufio.NewReader(l.Conn)
	return l, err
}

func (l echoConn) request(text string, timeout time.Duration) (echoReply, error) {
	_ = l.SetDeadline(time.Now().Add(timeout))
	if _, err := io.WriteString(l, text+"\n"); err != nil {
		return echoReply{}, err
	}
	reply, err := l.replies.ReadString('\n')
	pod, client, _ := strings.Cut(strings.TrimSpace(reply), " ")
	return echoReply{pod, client}, err
}

func (c echoClient) request(network, addr, text string, timeout time.Duration) (echoReply, error) {
	l, err := c.dial(network, addr, timeout)
	if err != nil {
		return echoReply{}, err
	}
	defer l.Close()
	return l.request(text, timeout)
}

// openConn waits until a connection to addr gets a reply, and keeps that connection open until the test ends.
func (c echoClient) openConn(t testing.TB, network, addr string) (l echoConn, first echoReply) {
	t.Helper()
	eventually(t, func() (err error) {
		l, err = c.dial(network, addr, time.Second)
		if err == nil {
			first, err = l.request("", time.Second)
			if err != nil {
				l.Close()
			}
		}
		return err
	})
	t.Cleanup(func() { l.Close() })
	return l, first
}

// awaitReachable waits until addr answers over both TCP and UDP.
func (c echoClient) awaitReachable(t testing.TB, addr string) {
	t.Helper()
	c.openConn(t, "tcp", addr)
	c.openConn(t, "udp", addr)
}

// checkClosed returns an error if addr replies over TCP or UDP.
func (c echoClient) checkClosed(addr string) error {
	for _, network := range []string{"tcp", "udp"} {
		if a, err := c.request(network, addr, "", noReplyTimeout); err == nil {
			return fmt.Errorf("%s %s is open, and replies %v", network, addr, a)
		}
	}
	return nil
}

// checkRejected returns an error unless the connection is actively rejected. A timeout is an error too.
func (c echoClient) checkRejected(network, addr string) error {
	a, err := c.request(network, addr, "", replyTimeout)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH) {
		return nil
	}
	return fmt.Errorf("%s %s: want a rejection, got %v: %w", network, addr, a, errors.Join(err, os.ErrInvalid))
}

// checkSpread opens many connections, and returns an error unless all get a reply, and exactly these pods reply.
func (c echoClient) checkSpread(network, addr string, pods ...string) error {
	seen := map[string]bool{}
	for range 40 {
		a, err := c.request(network, addr, "", time.Second)
		if err != nil {
			return err
		}
		seen[a.pod] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, pods) {
		return fmt.Errorf("%s %s is answered by %v, want %v", network, addr, got, pods)
	}
	return nil
}
