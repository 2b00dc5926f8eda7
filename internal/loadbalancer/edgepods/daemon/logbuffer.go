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

const logBufferSize = 64 << 10

// logBuffer keeps the last whole lines that a router has written.
type logBuffer struct {
	mu      sync.Mutex
	text    []byte
	dropped int // bytes before text
}

func (j *logBuffer) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text = append(j.text, p...)
	if len(j.text) > logBufferSize {
		_, kept, _ := bytes.Cut(j.text[len(j.text)-logBufferSize/2:], []byte("\n"))
		j.dropped, j.text = j.dropped+len(j.text)-len(kept), slices.Clone(kept)
	}
	return len(p), nil
}

// since returns what is kept from an offset on, and the offset after it.
func (j *logBuffer) since(offset int) ([]byte, int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.text[max(0, offset-j.dropped):]), j.dropped + len(j.text)
}

// tail writes the last lines, or all lines if lines is not positive. With follow, it then writes new lines until ctx is canceled.
func (j *logBuffer) tail(ctx context.Context, w io.Writer, lines int, follow bool) {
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
