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

// withChecksum wraps a stream that ends with the SHA-256 of the preceding bytes. Reading fails at the end if the sum does not match.
func withChecksum(r io.Reader) io.Reader {
	return &checksumReader{from: bufio.NewReaderSize(r, 64<<10), sum: sha256.New()}
}

type checksumReader struct {
	from *bufio.Reader
	sum  hash.Hash
	// trailer is set once the sum has matched.
	trailer io.Reader
}

func (c *checksumReader) Read(p []byte) (int, error) {
	if c.trailer != nil {
		return c.trailer.Read(p)
	}
	ahead, err := c.from.Peek(sha256.Size + 1)
	switch {
	case err == nil:
		n, _ := c.from.Read(p[:min(len(p), c.from.Buffered()-sha256.Size)]) // The data is already buffered.
		return c.sum.Write(p[:n])
	case err != io.EOF: // An error that wraps io.EOF is a truncation.
		return 0, err
	case !bytes.Equal(ahead, c.sum.Sum(nil)):
		return 0, errChecksum
	}
	c.trailer = bytes.NewReader(ahead)
	return c.trailer.Read(p)
}
