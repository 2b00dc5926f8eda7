//go:build bench && linux

package tunnel_test

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// longLink returns an address at which this host answers after a round trip.
//
// A TUN device holds each packet for half that time and swaps its addresses, which leaves its checksums right.
// So the kernel's TCP sees the delay, as it would not through a proxy.
func (s *testbed) longLink(roundTrip time.Duration) (host string) {
	const mtu = 9000
	fd := must(unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0))
	request := must(unix.NewIfreq("long"))
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	s.check(unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	device := os.NewFile(uintptr(fd), "tun")
	nstest.Self(s.t).Run("ip address add 10.209.0.1/24 dev long; ip link set long mtu %d txqueuelen 20000 up", mtu)

	type held struct {
		packet *[mtu]byte
		size   int
		due    time.Time
	}
	queue := make(chan held, 20000)
	packets := sync.Pool{New: func() any { return new([mtu]byte) }}
	var running sync.WaitGroup
	running.Go(func() {
		defer close(queue)
		for {
			p := packets.Get().(*[mtu]byte)
			n, err := device.Read(p[:])
			if err != nil {
				return
			}
			if p[0]>>4 == 4 {
				p[15], p[19] = p[19], p[15]
				queue <- held{p, n, time.Now().Add(roundTrip / 2)}
			}
		}
	})
	running.Go(func() {
		for h := range queue {
			time.Sleep(time.Until(h.due))
			_, _ = device.Write(h.packet[:h.size])
			packets.Put(h.packet)
		}
	})
	s.t.Cleanup(func() {
		device.Close()
		running.Wait()
	})
	return "10.209.0.2"
}
