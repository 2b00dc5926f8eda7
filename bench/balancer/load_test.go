//go:build bench && linux

package balancer

import (
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// perSecond runs workers for one period, and adds up what they count.
func perSecond(t *testing.T, workers int, work func(until time.Time) (int, error)) float64 {
	var (
		g     errgroup.Group
		total atomic.Int64
	)
	start := time.Now()
	for range workers {
		g.Go(func() error {
			n, err := work(start.Add(*period))
			total.Add(int64(n))
			return err
		})
	}
	must(t, g.Wait())
	return float64(total.Load()) / time.Since(start).Seconds()
}

// throughput is in MB/s, from the pod to two clients.
func throughput(t *testing.T, addr string) float64 {
	return perSecond(t, 2, func(until time.Time) (total int, err error) {
		c, err := net.DialTimeout("tcp", addr, time.Minute)
		if err != nil {
			return 0, err
		}
		defer c.Close()
		for buf, n := make([]byte, 256<<10), 0; err == nil && time.Now().Before(until); total += n {
			n, err = c.Read(buf)
		}
		return total, err
	}) / 1e6
}

// connections returns how many connections per second eight clients open, use for one request, and close.
func connections(t *testing.T, addr string) float64 {
	return perSecond(t, 8, func(until time.Time) (n int, err error) {
		for ; err == nil && time.Now().Before(until); n++ {
			err = echoOnce(addr, time.Minute)
		}
		return n, err
	})
}

func echoOnce(addr string, connectLimit time.Duration) error {
	c, err := (&net.Dialer{Timeout: connectLimit, KeepAlive: -1}).Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer c.Close()
	_ = c.(*net.TCPConn).SetLinger(0) // Otherwise the client runs out of ports.
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	if _, err = c.Write([]byte("\n")); err == nil {
		_, err = c.Read(make([]byte, 64))
	}
	return err
}

// packets returns the replies to datagrams per second, with 32 datagrams in flight at any time.
func packets(t *testing.T, addr string) float64 {
	return perSecond(t, 1, func(until time.Time) (n int, err error) {
		c, err := net.Dial("udp", addr)
		if err != nil {
			return 0, err
		}
		defer c.Close()
		_ = c.SetDeadline(until)
		for buf, sent := make([]byte, 64), 0; err == nil; sent++ {
			if _, err = c.Write(buf[:1]); err == nil && sent >= 32 {
				_, err = c.Read(buf)
				n++
			}
		}
		if os.IsTimeout(err) {
			err = nil
		}
		return n, err
	})
}
