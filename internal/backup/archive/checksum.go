package archive

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
)

var errChecksum = errors.New("etcd's snapshot does not match its checksum")

// checked passes on a stream whose last bytes are the SHA-256 of the rest, and fails at its end if they are not.
func checked(r io.Reader) io.Reader {
	return &checker{from: bufio.NewReaderSize(r, 64<<10), sum: sha256.New()}
}

type checker struct {
	from *bufio.Reader
	sum  hash.Hash
	// trailer is set once the sum has matched.
	trailer io.Reader
}

func (c *checker) Read(p []byte) (int, error) {
	if c.trailer != nil {
		return c.trailer.Read(p)
	}
	ahead, err := c.from.Peek(sha256.Size + 1)
	switch {
	case err == nil:
		n, _ := c.from.Read(p[:min(len(p), c.from.Buffered()-sha256.Size)]) // It is all in the buffer.
		return c.sum.Write(p[:n])
	case err != io.EOF: // One that wraps io.EOF is a truncation.
		return 0, err
	case !bytes.Equal(ahead, c.sum.Sum(nil)):
		return 0, errChecksum
	}
	c.trailer = bytes.NewReader(ahead)
	return c.trailer.Read(p)
}
