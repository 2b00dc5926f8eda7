// Package archive is the format of a backup's file. Both directions stream.
//
//	wetdock-backup FORMAT KEY-ID\n     in the clear, so that a newer format and a wrong key are told from damage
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

// Format is the newest that this wetdock reads, and the one that it writes. Format 2 added the Perimeter.
const Format = 2

const (
	magic  = "wetdock-backup"
	window = 4 << 20
)

// ErrDamaged is the answer for a file that is not as it was written.
var ErrDamaged = errors.New("it is truncated or was altered")

// Manifest is all of a backup but etcd's database.
type Manifest struct {
	// File is its name in the store, so that no other can be passed off for it.
	File    string          `json:"file"`
	Taken   time.Time       `json:"taken"`
	Reason  v1.BackupReason `json:"reason"`
	Cluster string          `json:"cluster"`
	// ID is the cluster's, or the service's.
	ID      string `json:"id"`
	Version string `json:"version"`
	// Revision and Size are etcd's, from just before the snapshot.
	Revision int64 `json:"revision"`
	Size     int64 `json:"size"`

	// Spec and Keys are a cluster's.
	Spec *v1.ClusterSpec `json:"spec,omitempty"`
	Keys *plane.Keys     `json:"keys,omitempty"`
	// Perimeter is a cluster's too. It is nil in format 1.
	Perimeter *Perimeter `json:"perimeter,omitempty"`
	// Record and Keyring are the service's files, in a backup of the management data.
	Record  json.RawMessage `json:"record,omitempty"`
	Keyring json.RawMessage `json:"keyring,omitempty"`
}

// Perimeter is what decides who reaches a cluster's load balancers, and is not in the cluster's own etcd.
type Perimeter struct {
	// Rules are the project's firewall rules that apply to the cluster, by name.
	Rules map[string]v1.FirewallRuleSpec `json:"rules,omitempty"`
	// Exposures say whether each load balancer is internal or external, by NAMESPACE/SERVICE.
	Exposures map[string]v1.Exposure `json:"exposures,omitempty"`
}

// Write fails, and leaves a file that cannot be read, unless the snapshot is whole.
func Write(w io.Writer, key Key, m Manifest, snapshot io.Reader) error {
	if _, err := fmt.Fprintln(w, magic, Format, key.ID()); err != nil {
		return err
	}
	sealed, err := age.Encrypt(w, key.identity.Recipient())
	if err != nil {
		return err
	}
	packed, err := zstd.NewWriter(sealed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window))
	if err != nil {
		return err
	}
	if err := json.NewEncoder(packed).Encode(m); err != nil {
		return err
	}
	if _, err := io.Copy(packed, checked(snapshot)); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return sealed.Close()
}

// Reader yields the snapshot. The file is proven whole only once Read has returned io.EOF.
type Reader struct {
	Manifest
	// KeyID names the key that opened it.
	KeyID string

	source   *source
	unpacked *zstd.Decoder
	snapshot io.Reader
}

// Open reads as far as the manifest. It closes file on failure, and else with the Reader.
func Open(file io.ReadCloser, keys []Key) (*Reader, error) {
	r := &Reader{source: &source{ReadCloser: file}}
	if err := r.open(keys); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(keys []Key) error {
	clear := bufio.NewReader(r.source)
	line, err := clear.ReadSlice('\n')
	if err != nil {
		return r.blame()
	}
	if r.KeyID, err = parseHeader(string(line)); err != nil {
		return err
	}
	i := slices.IndexFunc(keys, func(k Key) bool { return k.ID() == r.KeyID })
	if i < 0 {
		return &KeyError{Needed: r.KeyID, Given: keys}
	}
	opened, err := age.Decrypt(clear, keys[i].identity)
	if err != nil {
		return r.blame()
	}
	if r.unpacked, err = zstd.NewReader(opened, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window)); err != nil {
		return err
	}
	content := bufio.NewReader(r.unpacked)
	if line, err = content.ReadBytes('\n'); err != nil || json.Unmarshal(line, &r.Manifest) != nil {
		return r.blame()
	}
	r.snapshot = checked(content)
	return nil
}

func parseHeader(line string) (keyID string, err error) {
	words := strings.Split(strings.TrimSuffix(line, "\n"), " ")
	if len(words) < 2 || words[0] != magic {
		return "", fmt.Errorf("%w, or is no backup of wetdock's", ErrDamaged)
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
	if err != nil && err != io.EOF { //nolint:errorlint // One that wraps io.EOF is a truncation.
		err = r.blame()
	}
	return n, err
}

// Close releases the file.
func (r *Reader) Close() error {
	if r.unpacked != nil {
		r.unpacked.Close()
	}
	return r.source.Close()
}

// blame keeps a store that breaks off from being taken for a damaged file.
func (r *Reader) blame() error {
	if r.source.err != nil {
		return r.source.err
	}
	return ErrDamaged
}

type source struct {
	io.ReadCloser
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}
