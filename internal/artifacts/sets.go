package artifacts

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

const setFormat = 1

type setFile struct {
	Format int `json:"format"`
	Files  Set `json:"files"`
}

func (s *Manager) ensureSet(
	ctx context.Context, key string, progress binaries.Progress, fetch func(context.Context, binaries.Progress) (Set, error),
) (Set, error) {
	return await(ctx, s, key, forever, progress, func(ctx context.Context, progress binaries.Progress) (Set, error) {
		path := filepath.Join(s.dir, key+".json")
		if set := s.loadSet(path); set != nil {
			return set, nil
		}
		set, err := fetch(ctx, progress)
		if err != nil {
			return nil, err
		}
		return set, atomicfile.WriteJSON(path, setFile{Format: setFormat, Files: set})
	})
}

// loadSet returns the set that is saved at path if all of its files are still in the store, or nil.
func (s *Manager) loadSet(path string) Set {
	var r setFile
	if atomicfile.ReadJSON(path, &r) != nil || r.Format != setFormat {
		return nil
	}
	for _, f := range r.Files {
		if !s.Store.Has(f) {
			return nil
		}
	}
	return r.Files
}

// Prune removes what only other builds of wetdock used.
func (s *Manager) Prune() error {
	// The files of a running fetch are not in any saved set yet.
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if !j.finished() {
			return errors.New("binaries are being fetched")
		}
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	keep := []binaries.File{s.Self}
	for _, r := range entries {
		path := filepath.Join(s.dir, r.Name())
		if strings.HasPrefix(r.Name(), bundledKey) && !strings.HasPrefix(r.Name(), bundledKey+s.Self.SHA256) {
			err = errors.Join(err, os.Remove(path))
			continue
		}
		keep = slices.AppendSeq(keep, maps.Values(s.loadSet(path)))
	}
	return errors.Join(err, s.Store.Prune(keep))
}
