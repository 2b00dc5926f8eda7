package binaries

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

const (
	digestsFile   = "digests.json"
	digestsFormat = 1

	// clockTick bounds how coarse modification times are. A file that is younger
	// could change again without its time changing, so its digest is not remembered.
	clockTick = 20 * time.Millisecond
)

type digestsRecord struct {
	Format  int               `json:"format"`
	Digests map[string]string `json:"digests"`
}

// digests remembers the SHA-256 of files by their identity, in a file in the store's folder.
// Losing that file costs only time, so errors in reading and writing it are ignored.
type digests struct {
	mu    sync.Mutex
	known map[string]string // nil until loaded
}

// of returns the digest of a newly opened file.
func (d *digests) of(dir string, f *os.File) (string, fs.FileInfo, error) {
	info, err := f.Stat()
	if err != nil {
		return "", nil, err
	}
	if !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a regular file", f.Name())
	}
	id, settled := identity(f.Name(), info), time.Since(info.ModTime()).Abs() > clockTick
	if digest := d.recall(dir, id); digest != "" {
		return digest, info, nil
	}
	digest, _, err := hash(f)
	if err == nil && settled {
		d.remember(dir, id, digest)
	}
	return digest, info, err
}

func (d *digests) recall(dir, id string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(dir)
	return d.known[id]
}

func (d *digests) remember(dir, id, digest string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(dir)
	d.known[id] = digest
	d.store(dir)
}

// retain forgets every digest but the kept ones.
func (d *digests) retain(dir string, kept map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(dir)
	maps.DeleteFunc(d.known, func(_, digest string) bool { return !kept[digest] })
	d.store(dir)
}

func (d *digests) load(dir string) {
	if d.known != nil {
		return
	}
	d.known = map[string]string{}
	var record digestsRecord
	if atomicfile.ReadJSON(filepath.Join(dir, digestsFile), &record) == nil && record.Format == digestsFormat {
		maps.Copy(d.known, record.Digests)
		maps.DeleteFunc(d.known, func(_, digest string) bool { return !digestPattern.MatchString(digest) })
	}
}

func (d *digests) store(dir string) {
	if data, err := json.Marshal(digestsRecord{Format: digestsFormat, Digests: d.known}); err == nil {
		_ = atomicfile.WriteDerived(filepath.Join(dir, digestsFile), data, 0o644)
	}
}
