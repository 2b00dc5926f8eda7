// Package archive reads and writes the backup file format. Both directions are streamed.
//
//	wetdock-backup FORMAT KEY-ID\n     clear text, to distinguish a newer format or a wrong key from damage
//	age(zstd(MANIFEST\n SNAPSHOT))     a line of JSON, then etcd's database and its SHA-256
package archive

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
)

// Format is the newest format that this wetdock reads, and the one that it writes. Format 2 added the Perimeter.
const Format = 2

const (
	magic      = "wetdock-backup"
	zstdWindow = 4 << 20
)

// ErrDamaged means that a file differs from what was written.
var ErrDamaged = errors.New("it is truncated or was altered")

// Manifest holds everything in a backup except etcd's database.
type Manifest struct {
	// File is the backup's name in the store, so that no other backup can be substituted for it.
	File    string          `json:"file"`
	Taken   time.Time       `json:"taken"`
	Reason  v1.BackupReason `json:"reason"`
	Cluster string          `json:"cluster"`
	// ID is the ID of the cluster or of the service.
	ID      string `json:"id"`
	Version string `json:"version"`
	// Revision and Size are read from etcd just before the snapshot.
	Revision int64 `json:"revision"`
	Size     int64 `json:"size"`

	// Spec and Keys are set in a backup of a cluster.
	Spec *v1.ClusterSpec `json:"spec,omitempty"`
	Keys *plane.Keys     `json:"keys,omitempty"`
	// Perimeter is also set in a backup of a cluster. It is nil in format 1.
	Perimeter *Perimeter `json:"perimeter,omitempty"`
	// ServiceState and Keyring hold the service's files, in a backup of the management data.
	ServiceState json.RawMessage `json:"record,omitempty"`
	Keyring      json.RawMessage `json:"keyring,omitempty"`
}

// Perimeter holds the settings that control access to a cluster's load balancers and are not in the cluster's own etcd.
type Perimeter struct {
	// Rules are the project's firewall rules that apply to the cluster, by name.
	Rules map[string]v1.FirewallRuleSpec `json:"rules,omitempty"`
	// Exposures say whether each load balancer is internal or external, by NAMESPACE/SERVICE.
	Exposures map[string]v1.Exposure `json:"exposures,omitempty"`
}

// Write writes a backup. If the snapshot is incomplete, it fails and leaves an unreadable file.
func Write(w io.Writer, key Key, m Manifest, snapshot io.Reader) error {
	if _, err := fmt.Fprintln(w, magic, Format, key.ID()); err != nil {
		return err
	}
	encrypted, err := age.Encrypt(w, key.identity.Recipient())
	if err != nil {
		return err
	}
	compressed, err := zstd.NewWriter(encrypted, zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow))
	if err != nil {
		return err
	}
	if err := json.NewEncoder(compressed).Encode(m); err != nil {
		return err
	}
	if _, err := io.Copy(compressed, withChecksum(snapshot)); err != nil {
		return err
	}
	if err := compressed.Close(); err != nil {
		return err
	}
	return encrypted.Close()
}

// Reader reads the snapshot. The file is fully verified only once Read has returned io.EOF.
type Reader struct {
	Manifest
	// KeyID identifies the key that decrypted the file.
	KeyID string

	source       *errorTrackingReader
	decompressor *zstd.Decoder
	snapshot     io.Reader
}

// Open reads the header and the manifest. It closes file on failure; otherwise closing the Reader does.
func Open(file io.ReadCloser, keys []Key) (*Reader, error) {
	r := &Reader{source: &errorTrackingReader{ReadCloser: file}}
	if err := r.open(keys); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(keys []Key) error {
	buffered := bufio.NewReader(r.source)
	line, err := buffered.ReadSlice('\n')
	if err != nil {
		return r.readError()
	}
	r.KeyID, err = parseHeader(string(line))
	if err != nil {
		return err
	}
	i := slices.IndexFunc(keys, func(k Key) bool { return k.ID() == r.KeyID })
	if i < 0 {
		return &KeyError{Needed: r.KeyID, Given: keys}
	}
	decrypted, err := age.Decrypt(buffered, keys[i].identity)
	if err != nil {
		return r.readError()
	}
	r.decompressor, err = zstd.NewReader(decrypted, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	if err != nil {
		return err
	}
	content := bufio.NewReader(r.decompressor)
	line, err = content.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &r.Manifest) != nil {
		return r.readError()
	}
	r.snapshot = withChecksum(content)
	return nil
}

func parseHeader(line string) (keyID string, err error) {
	words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
	if len(words) < 2 || words[0] != magic {
		return "", fmt.Errorf("%w, or is not a wetdock backup", ErrDamaged)
	}
	format, _ := strconv.Atoi(words[1]) // Zero is refused below.
	if format > Format {
		return "", fmt.Errorf("it has format %d, and this wetdock knows only %d; run the newer wetdock that wrote it", format, Format)
	}
	if len(words) != 3 || format < 1 || len(words[2]) != keyIDLength || strings.Trim(words[2], "0123456789abcdef") != "" {
		return "", ErrDamaged
	}
	return words[2], nil
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.snapshot.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // An error that wraps io.EOF is a truncation.
		err = r.readError()
	}
	return n, err
}

// Close releases the file.
func (r *Reader) Close() error {
	if r.decompressor != nil {
		r.decompressor.Close()
	}
	return r.source.Close()
}

// readError returns the store's error if there was one, so that an interrupted download is not mistaken for a damaged file.
func (r *Reader) readError() error {
	if r.source.err != nil {
		return r.source.err
	}
	return ErrDamaged
}

type errorTrackingReader struct {
	io.ReadCloser
	err error
}

func (s *errorTrackingReader) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}
