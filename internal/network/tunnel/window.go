//go:build linux

package tunnel

import (
	"sync"
	"time"
)

const (
	initialWindow = 32 << 10
	// busyWindow is for any stream that keeps moving. It covers the delays of scheduling, which no ping shows.
	busyWindow = 512 << 10
	maxWindow  = 16 << 20
)

// window is the receiver's flow control state for one stream. Its size is the most that the stream can have buffered:
// the credit that the sender holds, plus what waits for the reader, plus what was read and not yet credited.
type window struct {
	size   int
	credit int
	owed   int

	lapStart time.Duration // a lap is the reading of one whole window
	lapBytes int
}

func newWindow() window { return window{size: initialWindow, credit: initialWindow} }

func (w *window) grown() int { return w.size - initialWindow }

// spend reports whether the sender had credit for n bytes.
func (w *window) spend(n int) bool {
	if n > w.credit {
		return false
	}
	w.credit -= n
	return true
}

// read counts n bytes that the reader took, and reports whether enough credit is owed to be worth a frame.
func (w *window) read(n int) (due bool) {
	w.owed += n
	w.lapBytes += n
	return w.owed >= w.size/4
}

// wanted returns how much the window should grow. A lap of under two round trips means that the window limits the stream.
func (w *window) wanted(now, roundTrip time.Duration) int {
	if w.lapBytes < w.size {
		return 0
	}
	lap := now - w.lapStart
	w.lapStart, w.lapBytes = now, 0
	switch {
	case w.size < busyWindow:
		return busyWindow - w.size
	case lap < 2*roundTrip:
		return min(3*w.size, maxWindow-w.size) // Stays ahead of TCP's own slow start.
	}
	return 0
}

// grant grows the window by extra, and returns the credit to send.
func (w *window) grant(extra int) int {
	n := w.owed + extra
	w.size += extra
	w.credit += n
	w.owed = 0
	return n
}

// shrink takes back n of the sender's credit, and with it what the sender is owed.
func (w *window) shrink(n int) (freed int, ok bool) {
	if n < 0 || n > w.credit || n > w.grown() {
		return 0, false
	}
	canceled := min(w.owed, w.grown()-n)
	w.size = w.size - n - canceled
	w.credit -= n
	w.owed -= canceled
	w.lapBytes = 0
	return n + canceled, true
}

// Budget bounds what the streams of some sessions can buffer: 32 KiB for each, plus the growth of their windows.
type Budget struct {
	parent *Budget

	mu      sync.Mutex
	streams int // left
	growth  int // left, in bytes
}

// NewBudget allows the given number of streams, whose windows may together grow by growth bytes.
func NewBudget(streams, growth int) *Budget { return &Budget{streams: streams, growth: growth} }

func (b *Budget) takeStream() bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.streams == 0 || !b.parent.takeStream() {
		return false
	}
	b.streams--
	return true
}

// takeGrowth grants at most a quarter of what is left, so that later streams still get some.
func (b *Budget) takeGrowth(want int) int {
	if b == nil || want == 0 {
		return want
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	n := b.parent.takeGrowth(min(want, b.growth/4))
	b.growth -= n
	return n
}

func (b *Budget) release(streams, growth int) {
	for ; b != nil; b = b.parent {
		b.mu.Lock()
		b.streams += streams
		b.growth += growth
		b.mu.Unlock()
	}
}
