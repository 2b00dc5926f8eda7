//go:build linux

package tunnel

import "sync"

const chunkSize = 32 << 10

var chunks = sync.Pool{New: func() any { return &chunk{bytes: new([chunkSize]byte)} }}

type chunk struct {
	bytes      *[chunkSize]byte
	start, end int
	next       *chunk
}

// backlog is the data that waits for a stream's reader. It is packed, so tiny frames cost no more than large ones.
type backlog struct{ head, tail *chunk }

func (b *backlog) empty() bool { return b.head == nil }

func (b *backlog) push(p []byte) {
	for len(p) > 0 {
		if b.head == nil {
			b.head = chunks.Get().(*chunk)
			b.tail = b.head
		} else if b.tail.end == chunkSize {
			b.tail.next = chunks.Get().(*chunk)
			b.tail = b.tail.next
		}
		n := copy(b.tail.bytes[b.tail.end:], p)
		b.tail.end += n
		p = p[n:]
	}
}

// front is the oldest data. The backlog must not be empty.
func (b *backlog) front() []byte { return b.head.bytes[b.head.start:b.head.end] }

// drop removes n bytes of the front.
func (b *backlog) drop(n int) {
	c := b.head
	c.start += n
	if c.start < c.end {
		return
	}
	b.head = c.next
	if b.head == nil {
		b.tail = nil
	}
	*c = chunk{bytes: c.bytes}
	chunks.Put(c)
}

func (b *backlog) read(p []byte) (n int) {
	for n < len(p) && !b.empty() {
		m := copy(p[n:], b.front())
		b.drop(m)
		n += m
	}
	return n
}

func (b *backlog) clear() (n int) {
	for !b.empty() {
		m := len(b.front())
		b.drop(m)
		n += m
	}
	return n
}
