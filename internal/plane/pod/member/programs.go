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

// programs finds programs by digest: in the image, or else on the volume.
type programs struct {
	volume *binaries.Store

	mu       sync.Mutex
	expected []binaries.File // what the service last asked about, and is about to use
}

// find returns a valid file's path, or "".
func (p *programs) find(f binaries.File) string {
	if path := filepath.Join(installation.Programs, f.Rel()); exists(path) {
		return path
	}
	if info, err := os.Stat(p.volume.Path(f)); err == nil {
		if f.Size = info.Size(); p.volume.Has(f) {
			return p.volume.Path(f)
		}
	}
	return ""
}

// provide puts links to those that it finds in plane.ProgramsDir.
func (p *programs) provide(files []binaries.File) (missing []binaries.File, err error) {
	for _, f := range files {
		if err := f.Validate(); err != nil {
			return nil, err
		}
		if path := p.find(f); path == "" {
			missing = append(missing, f)
		} else if err := link(path, filepath.Join(plane.ProgramsDir, f.Rel())); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// expect is provide for files that no order names yet.
func (p *programs) expect(files []binaries.File) (missing []binaries.File, err error) {
	p.mu.Lock()
	p.expected = files
	p.mu.Unlock()
	return p.provide(files)
}

// prune frees the volume of all programs but these and the expected.
func (p *programs) prune(keep []binaries.File) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.volume.Prune(slices.Concat(keep, p.expected)); err != nil {
		slog.Warn("cannot delete old programs", "error", err)
	}
}

// linking keeps two callers from using one temporary name.
var linking sync.Mutex

// link makes or changes a symbolic link in one step.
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
