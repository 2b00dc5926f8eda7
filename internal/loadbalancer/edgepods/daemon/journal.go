//go:build linux

package daemon

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/base/pause"
)

const journalSize = 64 << 10

// journal keeps the last whole lines that a router has written.
type journal struct {
	mu      sync.Mutex
	text    []byte
	dropped int // bytes before text
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.text = append(j.text, p...); len(j.text) > journalSize {
		_, kept, _ := bytes.Cut(j.text[len(j.text)-journalSize/2:], []byte("\n"))
		j.dropped, j.text = j.dropped+len(j.text)-len(kept), slices.Clone(kept)
	}
	return len(p), nil
}

// since returns what is kept from an offset on, and the offset after it.
func (j *journal) since(offset int) ([]byte, int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.text[max(0, offset-j.dropped):]), j.dropped + len(j.text)
}

// tail writes the last lines, or all if that is not positive, and with follow those that come until ctx ends.
func (j *journal) tail(ctx context.Context, w io.Writer, lines int, follow bool) {
	text, offset := j.since(0)
	if all := slices.Collect(bytes.Lines(text)); lines > 0 {
		text = bytes.Join(all[max(0, len(all)-lines):], nil)
	}
	for {
		if _, err := w.Write(text); err != nil || !follow || !pause.For(ctx, 200*time.Millisecond) {
			return
		}
		text, offset = j.since(offset)
	}
}
