//go:build linux

package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/wire"
)

func TestMain(m *testing.M) { nstest.Main(m) }

const planeID = "planeaaaaa"

// members are one plane's pods. Each one's name is its address.
type members []*corev1.Pod

func (m members) Members(string) ([]*corev1.Pod, bool) { return m, true }
func (members) Leader() *corev1.Pod                    { return nil }

func TestAClientGetsPastMembersThatFail(t *testing.T) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	var pods members
	taken := make(chan [2]string, 1)
	for n, gate := range []frontdoor.Gate{
		func(ctx context.Context, _ frontdoor.Request, _ func()) (net.Conn, bool) {
			<-ctx.Done()
			return nil, false
		}, // silent
		func(ctx context.Context, r frontdoor.Request, wait func()) (net.Conn, bool) { // with no API server
			if r.Door == wire.DoorAPI {
				wait()
				<-ctx.Done()
			}
			return nil, ctx.Err() == nil
		},
		func(_ context.Context, r frontdoor.Request, _ func()) (net.Conn, bool) {
			return nil, r.PlaneID == planeID
		},
	} {
		l, err := frontdoor.ListenRelayed("127.0.0.1:0", gate)
		if err != nil {
			t.Fatal(err)
		}
		member := strconv.Itoa(n)
		pods = append(pods, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: l.Addr().String(), UID: types.UID(member), Labels: map[string]string{installation.MemberLabel: member},
		}})
		running.Go(func() {
			_ = frontdoor.Accept(t.Context(), l, func(c net.Conn) {
				taken <- [2]string{member, c.RemoteAddr().String()}
				c.Close()
			})
		})
	}
	const door = "127.0.0.1:7443"
	dial := func(ctx context.Context, pod *corev1.Pod, _ int) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", pod.Name)
	}
	running.Go(func() { _ = Serve(t.Context(), Config{Listen: []string{door}, Dial: dial}, pods) })

	for name, want := range map[string]string{wire.DoorAPI.Name(planeID, wire.Domain): "2", wire.MemberName(planeID, 1): "1"} {
		for range 5 {
			var c net.Conn
			nstest.Eventually(t, 30*time.Second, func() (err error) { c, err = net.Dial("tcp", door); return err })
			err := tls.Client(c, &tls.Config{ServerName: name, MinVersion: tls.VersionTLS13}).HandshakeContext(t.Context())
			c.Close()
			select {
			case got := <-taken:
				if got != [2]string{want, c.LocalAddr().String()} {
					t.Errorf("%s: member %s sees %s, want %s to see %s", name, got[0], got[1], want, c.LocalAddr())
				}
			default:
				t.Fatal(errors.Join(errors.New(name+" was not taken"), err))
			}
		}
	}
}
