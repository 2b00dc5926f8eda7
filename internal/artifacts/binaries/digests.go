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

	// clockTick bounds how coarse modification times are. A younger file could change again without a new modification
	// time, so its digest is not cached.
	clockTick = 20 * time.Millisecond
)

type digestsContent struct {
	Format  int               `json:"format"`
	Digests map[string]string `json:"digests"`
}

// digestCache caches the SHA-256 of files by their identity, in a file in the store's directory. Losing that file costs
// only time, so errors in reading and writing it are ignored.
type digestCache struct {
	mu    sync.Mutex
	known map[string]string // nil until loaded
}

// of returns the digest of a newly opened file.
func (d *digestCache) of(dir string, f *os.File) (string, fs.FileInfo, error) {
	info, err := f.Stat()
	if err != nil {
		return "", nil, err
	}
	if !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a regular file", f.Name())
	}
	id, settled := identity(f.Name(), info), time.Since(info.ModTime()).Abs() > clockTick
	if digest := d.get(dir, id); digest != "" {
		return digest, info, nil
	}
	digest, _, err := hash(f)
	if err == nil && settled {
		d.put(dir, id, digest)
	}
	return digest, info, err
}

func (d *digestCache) get(dir, id string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(dir)
	return d.known[id]
}

func (d *digestCache) put(dir, id, digest string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(dir)
	d.known[id] = digest
	d.save(dir)
}

// retain drops every digest that is not in kept.
func (d *digestCache) retain(dir string, kept map[string]bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.load(dir)
	maps.DeleteFunc(d.known, func(_, digest string) bool { return !kept[digest] })
	d.save(dir)
}

func (d *digestCache) load(dir string) {
	if d.known != nil {
		return
	}
	d.known = map[string]string{}
	var content digestsContent
	if atomicfile.ReadJSON(filepath.Join(dir, digestsFile), &content) == nil && content.Format == digestsFormat {
		maps.Copy(d.known, content.Digests)
		maps.DeleteFunc(d.known, func(_, digest string) bool { return !digestPattern.MatchString(digest) })
	}
}

func (d *digestCache) save(dir string) {
	if data, err := json.Marshal(digestsContent{Format: digestsFormat, Digests: d.known}); err == nil {
		_ = atomicfile.WriteDerived(filepath.Join(dir, digestsFile), data, 0o644)
	}
}
