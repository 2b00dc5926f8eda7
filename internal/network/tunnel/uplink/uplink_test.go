//go:build linux

package uplink

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/tunnel/tunneltest"
)

// The uplink is tested together with the gateway, in that package.
func TestMain(m *testing.M) { tunneltest.Main(m) }

// This only checks addresses; nothing is sent to them.
func TestPolicy(t *testing.T) {
	policy := Policy{Address: netip.MustParseAddr("10.208.0.2"), PodRange: netip.MustParsePrefix("10.244.0.0/16")}
	for want, addresses := range map[string]string{
		"":            "10.208.0.2 10.244.3.4 10.96.0.1 192.168.1.5 203.0.113.7 2001:db8::1 64:ff9b::203.0.113.7",
		"loopback":    "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::127.0.0.1",
		"link-local":  "169.254.169.254 ::ffff:169.254.0.1 64:ff9b::169.254.169.254 fe80::1 fe80::1%eth0",
		"unspecified": "0.0.0.0 0.1.2.3 :: 224.0.0.1 ff02::1 255.255.255.255",
		"metadata":    "100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd00:ec2::254%eth0 fd20:ce::254",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := policy.check(netip.MustParseAddr(address)); (err == nil) != (want == "") ||
				err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", address, err, want)
			}
		}
	}
	if err := (Policy{PodRange: netip.MustParsePrefix("100.64.0.0/10")}).check(netip.MustParseAddr("100.100.100.200")); err != nil {
		t.Errorf("a pod's address: %v", err)
	}
	if (Policy{ServiceRange: netip.MustParsePrefix("0.0.0.0/0")}).check(netip.MustParseAddr("127.0.0.1")) == nil {
		t.Error("a cluster's range opened loopback")
	}
}

func TestDialOfATargetThatAnswersLate(t *testing.T) {
	self := nstest.Self(t)
	self.Run("ip address replace 10.9.0.1/32 dev lo")
	l := self.Listen("10.9.0.1:0")
	self.Run("nft 'table ip late { chain in { type filter hook input priority 0; ip daddr 10.9.0.1 counter drop; }; }'")
	dial := func(ctx context.Context, target string) <-chan error {
		result := make(chan error, 1)
		go func() {
			c, err := Policy{}.dial(ctx, target)
			if err == nil {
				err = c.Close()
			}
			result <- err
		}()
		return result
	}
	ctx, giveUp := context.WithCancel(t.Context())
	open := dial(t.Context(), l.Addr().String())
	closed := dial(t.Context(), "10.9.0.1:1")
	abandoned := dial(ctx, l.Addr().String())
	nstest.Eventually(t, 30*time.Second, func() error {
		if rule := self.Run("nft list table ip late"); regexp.MustCompile(`packets [012] `).MatchString(rule) {
			return errors.New(rule)
		}
		return nil
	})
	giveUp()
	if <-abandoned == nil {
		t.Error("an abandoned dial succeeded")
	}
	self.Run("nft delete table ip late")
	if open, closed := <-open, <-closed; open != nil || !errors.Is(closed, syscall.ECONNREFUSED) {
		t.Errorf("to an open port: %v; to a closed one: %v", open, closed)
	}
}

func TestBackoffIsSpreadAndShort(t *testing.T) {
	for _, failures := range []int{0, 1, 2, 1000} {
		if least, most := backoff(failures, 0), backoff(failures, 1); least < 50*time.Millisecond || most < 3*least || most > time.Second {
			t.Errorf("after %d failures, the backoff is from %v to %v", failures, least, most)
		}
	}
}

func TestChooseProxy(t *testing.T) {
	for _, c := range []struct{ setting, noProxy, target, want string }{
		{"", "", "door.example:443", "direct"},
		{" proxy.example:3128\r\n", "", "door.example:443", "http://proxy.example:3128"},
		{"HTTPS://proxy.example", "", "door.example:443", "https://proxy.example"},
		{"proxy.example", ".example", "door.example:443", "direct"},
		{"proxy.example", "10.0.0.0/8", "10.208.0.1:443", "direct"},
		{"socks5://proxy.example", "", "door.example:443", "only http and https"},
		{"http://me:se%cret@proxy.example", "", "door.example:443", "percent-encode"},
		{"http://me:1/secret@proxy.example", "", "door.example:443", "percent-encode"},
		{"proxy.example", "", "door\r\nX.example:443", "is not host:port"},
	} {
		got := "direct"
		if proxy, err := chooseProxy(&httpproxy.Config{HTTPSProxy: c.setting, NoProxy: c.noProxy}, c.target); err != nil {
			got = err.Error()
		} else if proxy != nil {
			got = proxy.String()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "cret") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestDialThroughAProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		switch user, password, _ := r.BasicAuth(); {
		case user != "me" || password != "s@cret":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect || r.Host != "door.example:443":
			w.WriteHeader(http.StatusForbidden)
		default:
			c, _, _ := http.NewResponseController(w).Hijack()
			defer c.Close()
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = io.CopyN(c, c, 4)
		}
	}))
	defer proxy.Close()
	address := proxy.Listener.Addr().String()
	t.Setenv("NO_PROXY", "none.example")
	for _, c := range []struct{ proxy, target, want string }{
		{"http://me:s%40cret@" + address, "door.example:443", "echo"},
		{"http://me:s%40cret@" + address, "door.example:7443", `"403 Forbidden"; let it connect to that port`},
		{"http://me:secret@" + address, "door.example:443", "refused the user and password"},
		{address, "door.example:443", "wants a password"},
		{"https://me:secret@" + address, "door.example:443", "does not look like a TLS handshake"},
		{"http://me:secret@127.0.0.1:1", "door.example:443", "reach the proxy 127.0.0.1:1"},
	} {
		t.Setenv("HTTPS_PROXY", c.proxy)
		if got := echoOrError(DialFrontDoor(t.Context(), c.target)); !strings.Contains(got, c.want) || strings.Contains(got, "cret") {
			t.Errorf("%+v: got %q", c, got)
		}
	}

	t.Setenv("HTTPS_PROXY", nstest.Self(t).Listen("127.0.0.1:0").Addr().String())
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := DialFrontDoor(ctx, "door.example:443"); err == nil {
		t.Error("a proxy that never answers gave a connection")
	}
}

func echoOrError(c net.Conn, err error) string {
	if err != nil {
		return err.Error()
	}
	defer c.Close()
	_, _ = io.WriteString(c, "echo")
	got, _ := io.ReadAll(c)
	return string(got)
}
