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

// An answer that must come may take answerLimit, and one that must not is listened for during silence.
const (
	answerLimit = 3 * time.Second
	silence     = 300 * time.Millisecond
)

// caller is a client of the echo program, in a namespace. Its address is empty to let the kernel pick one.
type caller struct {
	*nstest.Host
	address string
}

// answer is what the echo program says: who it is, and whom it sees.
type answer struct{ pod, client string }

// line is an open TCP connection or UDP flow.
type line struct {
	net.Conn
	answers *bufio.Reader
}

// udpFlows numbers the source ports of UDP, above the kernel's own range. The kernel picks them at random,
// and one that comes twice continues the old flow.
var udpFlows atomic.Uint32

func (c caller) dial(network, addr string, limit time.Duration) (l line, err error) {
	dialer := net.Dialer{Timeout: limit}
	if source, err := netip.ParseAddr(c.address); network == "udp" {
		dialer.LocalAddr = &net.UDPAddr{IP: source.AsSlice(), Port: 61000 + int(udpFlows.Add(1)%4500)}
	} else if err == nil {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
	}
	err = netns.Do(c.Path(), func() (err error) { l.Conn, err = dialer.Dial(network, addr); return err })
	l.answers = bufio.NewReader(l.Conn)
	return l, err
}

func (l line) say(text string, limit time.Duration) (answer, error) {
	_ = l.SetDeadline(time.Now().Add(limit))
	if _, err := io.WriteString(l, text+"\n"); err != nil {
		return answer{}, err
	}
	said, err := l.answers.ReadString('\n')
	pod, client, _ := strings.Cut(strings.TrimSpace(said), " ")
	return answer{pod, client}, err
}

func (c caller) say(network, addr, text string, limit time.Duration) (answer, error) {
	l, err := c.dial(network, addr, limit)
	if err != nil {
		return answer{}, err
	}
	defer l.Close()
	return l.say(text, limit)
}

// hold waits until a line to addr is answered, and keeps it open until the test ends.
func (c caller) hold(t testing.TB, network, addr string) (l line, first answer) {
	t.Helper()
	eventually(t, func() (err error) {
		if l, err = c.dial(network, addr, time.Second); err == nil {
			if first, err = l.say("", time.Second); err != nil {
				l.Close()
			}
		}
		return err
	})
	t.Cleanup(func() { l.Close() })
	return l, first
}

// reaches waits until addr answers over both TCP and UDP.
func (c caller) reaches(t testing.TB, addr string) {
	t.Helper()
	c.hold(t, "tcp", addr)
	c.hold(t, "udp", addr)
}

// shut tells of any answer from addr, over TCP or UDP.
func (c caller) shut(addr string) error {
	for _, network := range []string{"tcp", "udp"} {
		if a, err := c.say(network, addr, "", silence); err == nil {
			return fmt.Errorf("%s %s answers %v", network, addr, a)
		}
	}
	return nil
}

// rejected wants to be told, rather than left waiting.
func (c caller) rejected(network, addr string) error {
	a, err := c.say(network, addr, "", answerLimit)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH) {
		return nil
	}
	return fmt.Errorf("%s %s: want a rejection, got %v: %w", network, addr, a, errors.Join(err, os.ErrInvalid))
}

// spread makes many connections, and wants all answered, by just these pods.
func (c caller) spread(network, addr string, pods ...string) error {
	seen := map[string]bool{}
	for range 40 {
		a, err := c.say(network, addr, "", time.Second)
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
