package images

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
)

// MaxArchiveSize is the maximum size of an image archive, after decompression.
const MaxArchiveSize = 32 << 30

// limits bound the time and memory that an archive can cost.
type limits struct {
	size      int64 // of the archive, and of all the layers that must be unpacked to check them
	entries   int
	document  int64 // one index, manifest or configuration
	documents int64 // all of them
}

var defaultLimits = limits{size: MaxArchiveSize, entries: 20_000, document: 4 << 20, documents: 32 << 20}

const maxEntryName = 1024

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

	errNotArchive = errors.New("is not a tar archive, plain or gzip")
	errLimit      = errors.New("is over a limit")
)

// entry is what the scanner keeps about one file in an archive.
type entry struct {
	link       string // the name of the entry that this one stands for
	size       int64
	digest     digest.Digest
	compressed bool
	unpacked   digest.Digest // of the content without compression; not worked out for an OCI blob
	document   []byte        // the content, if it is small and looks like JSON
}

// contents is an archive's files by name.
type contents map[string]entry

// scanner reads an archive once, to its end.
type scanner struct {
	limits
	unpacked, kept int64
}

func (s *scanner) scan(r io.Reader) (contents, error) {
	buffered := bufio.NewReaderSize(r, 256<<10)
	r = buffered
	if head, err := buffered.Peek(len(gzipMagic)); len(head) == 0 && errors.Is(err, io.EOF) {
		return nil, errors.New("is empty")
	} else if bytes.Equal(head, gzipMagic) {
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, damaged(err)
		}
	}
	whole := &io.LimitedReader{R: r, N: s.size + 1}
	files, err := s.entriesOf(tar.NewReader(whole))
	if err == nil {
		// gzip's checksum comes after the end of the tar archive.
		if _, err = io.Copy(io.Discard, whole); err != nil {
			err = damaged(err)
		}
	}
	if whole.N == 0 {
		return nil, s.tooLarge()
	}
	return files, err
}

func (s *scanner) entriesOf(archive *tar.Reader) (contents, error) {
	files := contents{}
	buffered := bufio.NewReaderSize(nil, 64<<10)
	for n := 0; ; n++ {
		h, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil && n == 0:
			return nil, errNotArchive
		case err != nil:
			return nil, damaged(err)
		case n == s.entries:
			return nil, fmt.Errorf("%w: it has more than %d files", errLimit, s.entries)
		case max(len(h.Name), len(h.Linkname)) > maxEntryName:
			return nil, fmt.Errorf("%w: a file's name is longer than %d bytes", errLimit, maxEntryName)
		case h.Size > s.size:
			return nil, s.tooLarge()
		}
		// The clones release the extended header, of which a name may be a substring.
		name := strings.Clone(path.Clean(h.Name))
		switch h.Typeflag {
		case tar.TypeSymlink:
			files[name] = entry{link: path.Join(path.Dir(name), h.Linkname)}
		case tar.TypeLink:
			files[name] = entry{link: strings.Clone(path.Clean(h.Linkname))}
		case tar.TypeReg:
			buffered.Reset(archive)
			files[name], err = s.read(name, h.Size, buffered)
			if errors.Is(err, errLimit) {
				return nil, err
			} else if err != nil {
				return nil, damaged(fmt.Errorf("%q: %w", name, err))
			}
		}
	}
}

func (s *scanner) read(name string, size int64, r *bufio.Reader) (e entry, err error) {
	head, _ := r.Peek(64)
	text := bytes.TrimSpace(head)
	wantDigest, isBlob := strings.CutPrefix(name, "blobs/sha256/")
	d := newDigester()
	content := io.TeeReader(r, d)

	e.compressed = bytes.HasPrefix(head, gzipMagic) || bytes.HasPrefix(head, zstdMagic)
	if e.compressed && !isBlob {
		e.unpacked, err = s.unpack(content, bytes.HasPrefix(head, gzipMagic))
	} else if len(text) > 0 && (text[0] == '{' || text[0] == '[') && size <= s.document {
		s.kept += size
		if s.kept > s.documents {
			return e, fmt.Errorf("%w: its manifests and configurations take more than %d MiB", errLimit, s.documents>>20)
		}
		e.document = make([]byte, size)
		_, err = io.ReadFull(content, e.document)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	if err != nil {
		return e, err
	}
	e.size, e.digest = d.size, d.digest()
	if !e.compressed {
		e.unpacked = e.digest
	}
	if isBlob && e.digest.Encoded() != wantDigest {
		return e, errors.New("the content does not match its digest")
	}
	return e, nil
}

// unpack returns the digest of a compressed layer's content.
func (s *scanner) unpack(r io.Reader, isGzip bool) (_ digest.Digest, err error) {
	if isGzip {
		if r, err = gzip.NewReader(r); err != nil {
			return "", err
		}
	} else {
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return "", err
		}
		defer decoder.Close()
		r = decoder
	}
	d := newDigester()
	_, err = io.Copy(d, io.LimitReader(r, s.size-s.unpacked+1))
	s.unpacked += d.size
	if s.unpacked > s.size {
		return "", s.tooLarge()
	}
	return d.digest(), err
}

func (s *scanner) tooLarge() error {
	return fmt.Errorf("%w: it holds more than %d GiB", errLimit, s.size>>30)
}

// file returns the named entry, following links.
func (c contents) file(name string) (entry, error) {
	e, ok := c[path.Clean(name)]
	for hops := 0; ok && e.link != "" && hops < 8; hops++ {
		e, ok = c[e.link]
	}
	if !ok || e.link != "" {
		return entry{}, fmt.Errorf("%w: %q is missing", errIncomplete, name)
	}
	return e, nil
}

// decode reads the named JSON file.
func (c contents) decode(name string, v any) error {
	e, err := c.file(name)
	if err != nil {
		return err
	}
	if e.document == nil {
		return damaged(fmt.Errorf("%q is not JSON of at most %d MiB", name, defaultLimits.document>>20))
	}
	if err := json.Unmarshal(e.document, v); err != nil {
		return damaged(fmt.Errorf("%q: %w", name, err))
	}
	return nil
}

// digester computes the digest and size of what is written to it.
type digester struct {
	hash hash.Hash
	size int64
}

func newDigester() *digester { return &digester{hash: sha256.New()} }

func (d *digester) Write(b []byte) (int, error) {
	d.size += int64(len(b))
	return d.hash.Write(b)
}

func (d *digester) digest() digest.Digest { return digest.NewDigest(digest.SHA256, d.hash) }
