package store

import (
	"context"
	"io"
)

type progressKey struct{}

// progress is called for each chunk of a file that has been transferred.
type progress func()

// WithProgress returns a context in which Put calls moved whenever it has sent data to the store. moved must not block.
func WithProgress(ctx context.Context, moved func()) context.Context {
	return context.WithValue(ctx, progressKey{}, progress(moved))
}

// progressOf returns nil if the context has no callback.
func progressOf(ctx context.Context) progress {
	p, _ := ctx.Value(progressKey{}).(progress)
	return p
}

// NoteProgress reports that a call is still making progress, although no data has been transferred.
func NoteProgress(ctx context.Context) { _, _ = progressOf(ctx).Write(nil) }

// CountAsProgress reports reads from source as progress. Data that compresses well is read for a long time between two writes.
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
