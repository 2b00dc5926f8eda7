//go:build linux

package frontdoor

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/network/tunnel/tunneltest"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	testTimeout = 30 * time.Second
	plane       = "abcdefghij"
	address     = "127.0.0.1:7443"
)

func TestMain(m *testing.M) { tunneltest.Main(m) }

// door is a front door with a service and one plane behind it. Each backend writes its name, and then echoes.
type door struct {
	t    *testing.T
	dir  string
	stop func()
}

func newDoor(t *testing.T, more ...string) *door {
	d := &door{t: t, dir: filepath.Join(t.TempDir(), strings.Repeat("long", 30))}
	if err := os.Mkdir(d.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	config := tunneltest.NewCA(t).Config(pkix.Name{CommonName: "server"})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, id := range []string{"", plane} {
		l, err := Listen(d.socket(id))
		if err != nil {
			t.Fatal(err)
		}
		running.Go(func() {
			_ = Accept(t.Context(), l, func(c net.Conn) {
				defer c.Close()
				defer context.AfterFunc(t.Context(), func() { c.Close() })()
				secure := tls.Server(c, config)
				fmt.Fprintf(secure, "%s %s %s", id, c.(*Conn).Door, c.RemoteAddr())
				_, _ = io.Copy(secure, secure)
			})
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- Serve(ctx, Config{Listen: append(more, address), Socket: d.socket}) }()
	d.stop = sync.OnceFunc(func() {
		cancel()
		if <-served != nil {
			t.Error("the front door failed")
		}
	})
	t.Cleanup(d.stop)
	nstest.Eventually(t, testTimeout, func() error {
		c, err := net.Dial("tcp", address)
		if err == nil {
			c.Close()
		}
		return err
	})
	return d
}

func (d *door) socket(id string) string { return filepath.Join(d.dir, id+".sock") }

func (d *door) dial(to string) net.Conn {
	d.t.Helper()
	c, err := net.Dial("tcp", to)
	if err != nil {
		d.t.Fatal(err)
	}
	_ = c.SetDeadline(time.Now().Add(testTimeout))
	d.t.Cleanup(func() { c.Close() })
	return c
}

func ask(c net.Conn, name string) (*tls.Conn, string, error) {
	secure := tls.Client(c, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	answer := make([]byte, 100)
	n, err := secure.Read(answer)
	return secure, string(answer[:n]), err
}

func (d *door) mustServe(to string) *tls.Conn {
	d.t.Helper()
	c, _, err := ask(d.dial(to), wire.ServiceName)
	if err != nil {
		d.t.Fatal(err)
	}
	return c
}

func TestRoutesByNameAndKeepsTheClientsAddress(t *testing.T) {
	d := newDoor(t)
	for name, want := range map[string]string{
		wire.DoorAPI.Name(plane, wire.Domain):                   plane + " api",
		strings.ToUpper(wire.DoorTunnel.Name(plane, "example")): plane + " tunnel",
		wire.ServiceName: " service",
		"api-../../x":    " service",
		"":               " service",
	} {
		c := d.dial(address)
		if _, got, err := ask(c, name); got != want+" "+c.LocalAddr().String() {
			t.Errorf("%q reached %q (%v), want %q", name, got, err, want)
		}
	}
	if _, _, err := ask(d.dial(address),
		wire.DoorAPI.Name("zzzzzzzzzz", wire.Domain)); err == nil || !strings.Contains(err.Error(), "unrecognized name") {
		t.Errorf("a plane that does not exist: %v", err)
	}
}

func TestConnectionsOutliveTheFrontDoor(t *testing.T) {
	d := newDoor(t)
	c := d.mustServe(address)
	d.stop()
	_, _ = io.WriteString(c, "still")
	if got, err := io.ReadAll(io.LimitReader(c, 5)); string(got) != "still" {
		t.Fatalf("got %q and %v", got, err)
	}
}

func TestListensBeforeItsAddressExists(t *testing.T) {
	d := newDoor(t, "10.208.0.1:7443", "[fd77::1]:7443")
	nstest.Self(t).Run("ip address replace 10.208.0.1/32 dev lo")
	d.mustServe("10.208.0.1:7443")
}

func TestPortInUseNamesTheRemedy(t *testing.T) {
	nstest.Self(t).Listen(address)
	if err := Serve(t.Context(), Config{Listen: []string{address}}); err == nil || !strings.Contains(err.Error(), "--listen") {
		t.Fatal(err)
	}
}

func TestGarbageIsRejected(t *testing.T) {
	d := newDoor(t)
	for name, input := range map[string][]byte{
		"not TLS":          []byte("SSH-2.0-OpenSSH_9.2\r\n"),
		"oversized record": {22, 3, 1, 0xff, 0xff},
		"oversized hello":  append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xff, 0xff}, make([]byte, maxHello)...),
		"empty records":    bytes.Repeat([]byte{22, 3, 1, 0, 0}, 100),
	} {
		c := d.dial(address)
		_, _ = c.Write(input)
		if got, err := io.ReadAll(c); len(got) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
	resp, err := http.Get("http://" + address)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); !strings.Contains(string(body), "Use https://") {
		t.Errorf("plain HTTP got %q", body)
	}
	d.mustServe(address)
}

func TestIdleHandshakesAreBoundedAndDisturbNobody(t *testing.T) {
	d := newDoor(t)
	const extra = 50
	ended := make(chan struct{}, maxPerSource+extra)
	for range maxPerSource + extra {
		c := d.dial(address)
		go func() {
			_, _ = c.Read(make([]byte, 1))
			ended <- struct{}{}
		}()
	}
	for range extra {
		select {
		case <-ended:
		case <-time.After(helloTimeout - time.Second):
			t.Fatal("idle connections past the limit were kept")
		}
	}
	d.mustServe(address)
}

func TestMalformedHandoverIsDropped(t *testing.T) {
	d := newDoor(t)
	c, err := unixsock.Dial(network, d.socket(""))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	_, _ = io.WriteString(c, "service\nno socket comes with this")
	if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	d.mustServe(address)
}
