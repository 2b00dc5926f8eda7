//go:build bench && linux

package tunnel_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// open gives up on a stream that hangs.
func (tr transport) open() net.Conn {
	c := must(tr.dial())
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	return c
}

func echo(c net.Conn) error {
	message := [32]byte{requestEcho}
	if _, err := c.Write(message[:]); err != nil {
		return err
	}
	_, err := io.ReadFull(c, message[:])
	return err
}

// dialAndEcho counts as one dial: only an answer shows that the backend was reached.
func (tr transport) dialAndEcho() error {
	c, err := tr.dial()
	if err != nil {
		return err
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(10 * time.Second))
	return echo(c)
}

// download reads one stream until stop returns true, and returns the number of bytes.
func (tr transport) download(stop func() bool) (total int64) {
	c := tr.open()
	defer c.Close()
	must(c.Write([]byte{requestDownload}))
	for buf := make([]byte, blockSize); !stop(); {
		total += int64(must(c.Read(buf)))
	}
	return total
}

func (tr transport) upload(stop func() bool) (total int64) {
	c := tr.open()
	defer c.Close()
	must(c.Write([]byte{requestUpload}))
	for !stop() {
		must(c.Write(block[:]))
	}
	must(c.Write([]byte{1}))
	must(fmt.Fscanln(c, &total))
	return total
}

func after(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return time.Now().After(end) }
}

// bulk returns MB/s, from the dial on, and the CPU seconds of both ends for each GB.
func (tr transport) bulk(move func(transport, func() bool) int64, d time.Duration) (rate, cost float64) {
	cpu, start := cpuSeconds(tr.pids), time.Now()
	bytes := float64(move(tr, after(d)))
	return bytes / 1e6 / time.Since(start).Seconds(), (cpuSeconds(tr.pids) - cpu) / (bytes / 1e9)
}

// timings repeats f, and returns how many milliseconds each call took.
func timings(d time.Duration, f func() error) (ms []float64) {
	for stop := after(d); !stop(); {
		start := time.Now()
		must(0, f())
		ms = append(ms, time.Since(start).Seconds()*1000)
	}
	return ms
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

func (tr transport) dialsPerSecond(d time.Duration) float64 {
	var dials atomic.Int64
	var workers sync.WaitGroup
	start := time.Now()
	for range 16 {
		workers.Go(func() { dials.Add(int64(len(timings(d, tr.dialAndEcho)))) })
	}
	workers.Wait()
	return float64(dials.Load()) / time.Since(start).Seconds()
}

// echoUnderLoad is the 99th percentile of a small echo beside a download. The echoes are paced, or
// the many quick ones in a lull of the download would hide the slow ones.
func (tr transport) echoUnderLoad(d time.Duration) float64 {
	c := tr.open()
	defer c.Close()
	must(0, echo(c))
	var done atomic.Bool
	var load sync.WaitGroup
	load.Go(func() { tr.download(done.Load) })
	defer load.Wait()
	defer done.Store(true)
	var ms []float64
	for stop := after(d); !stop(); time.Sleep(time.Millisecond) {
		start := time.Now()
		must(0, echo(c))
		ms = append(ms, time.Since(start).Seconds()*1000)
	}
	return quantile(ms, 0.99)
}

// memoryAt measures memory with this many open streams, each of which has carried an echo.
func (tr transport) memoryAt(streams int) (resident, anonymous float64) {
	for range streams {
		c := tr.open()
		defer c.Close()
		must(0, echo(c))
	}
	return memoryMiB(tr.pids, "VmRSS"), memoryMiB(tr.pids, "RssAnon")
}
