package store

import (
	"context"
	"io"
)

type progressKey struct{}

// progress is called for each piece of a file that has moved.
type progress func()

// WithProgress returns a context in which a Put calls moved whenever data has left for the store. moved must not block.
func WithProgress(ctx context.Context, moved func()) context.Context {
	return context.WithValue(ctx, progressKey{}, progress(moved))
}

// progressOf returns nil if nobody watches.
func progressOf(ctx context.Context) progress {
	p, _ := ctx.Value(progressKey{}).(progress)
	return p
}

// NoteProgress tells whoever watches that a call is still on its way, though no data has moved.
func NoteProgress(ctx context.Context) { _, _ = progressOf(ctx).Write(nil) }

// CountAsProgress wraps the source of a file. Data that compresses well is read for long between two writes.
func CountAsProgress(ctx context.Context, source io.Reader) io.Reader {
	return io.TeeReader(source, progressOf(ctx))
}

func (p progress) Write(data []byte) (int, error) {
	if p != nil {
		p()
	}
	return len(data), nil
}

// Read is how the S3 library reports what it has sent.
func (p progress) Read(data []byte) (int, error) { return p.Write(data) }
