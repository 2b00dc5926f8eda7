package member

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane"
)

// binaryFinder finds binaries by digest: in the image, or else on the volume.
type binaryFinder struct {
	volume *binaries.Store

	mu       sync.Mutex
	expected []binaries.File // what the service last asked about, and is about to use
}

// find returns a valid file's path, or "".
func (p *binaryFinder) find(f binaries.File) string {
	if path := filepath.Join(installation.Binaries, f.Rel()); exists(path) {
		return path
	}
	if info, err := os.Stat(p.volume.Path(f)); err == nil {
		f.Size = info.Size()
		if p.volume.Has(f) {
			return p.volume.Path(f)
		}
	}
	return ""
}

// provide links the binaries that it finds into plane.BinariesDir, and returns the missing ones.
func (p *binaryFinder) provide(files []binaries.File) (missing []binaries.File, err error) {
	for _, f := range files {
		if err := f.Validate(); err != nil {
			return nil, err
		}
		if path := p.find(f); path == "" {
			missing = append(missing, f)
		} else if err := link(path, filepath.Join(plane.BinariesDir, f.Rel())); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// expect is provide for binaries that no desired state names yet.
func (p *binaryFinder) expect(files []binaries.File) (missing []binaries.File, err error) {
	p.mu.Lock()
	p.expected = files
	p.mu.Unlock()
	return p.provide(files)
}

// prune deletes all binaries from the volume, except for keep and the expected ones.
func (p *binaryFinder) prune(keep []binaries.File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.volume.Prune(slices.Concat(keep, p.expected)); err != nil {
		slog.Warn("cannot delete old binaries", "error", err)
	}
}

// linking keeps two callers from using one temporary name.
var linking sync.Mutex

// link atomically creates or changes a symbolic link.
func link(target, path string) error {
	linking.Lock()
	defer linking.Unlock()
	if now, _ := os.Readlink(path); now == target {
		return nil
	}
	temp := path + ".new"
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(temp), os.Symlink(target, temp)); err != nil {
		return err
	}
	return os.Rename(temp, path)
}
