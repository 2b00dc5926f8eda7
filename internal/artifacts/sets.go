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

type setRecord struct {
	Format int `json:"format"`
	Files  Set `json:"files"`
}

func (s *Supply) set(ctx context.Context, key string, progress binaries.Progress, fetch func(context.Context, binaries.Progress) (Set, error)) (Set, error) {
	return await(ctx, s, key, forever, progress, func(ctx context.Context, progress binaries.Progress) (Set, error) {
		path := filepath.Join(s.dir, key+".json")
		if set := s.recorded(path); set != nil {
			return set, nil
		}
		set, err := fetch(ctx, progress)
		if err != nil {
			return nil, err
		}
		return set, atomicfile.WriteJSON(path, setRecord{Format: setFormat, Files: set})
	})
}

// recorded returns a set whose files are all still there, or nil.
func (s *Supply) recorded(path string) Set {
	var r setRecord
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
func (s *Supply) Prune() error {
	// The files of a fetch are in no record until it ends.
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if !j.ended() {
			return errors.New("programs are being fetched")
		}
	}
	records, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	keep := []binaries.File{s.Self}
	for _, r := range records {
		path := filepath.Join(s.dir, r.Name())
		if strings.HasPrefix(r.Name(), bundledKey) && !strings.HasPrefix(r.Name(), bundledKey+s.Self.SHA256) {
			err = errors.Join(err, os.Remove(path))
			continue
		}
		keep = slices.AppendSeq(keep, maps.Values(s.recorded(path)))
	}
	return errors.Join(err, s.Store.Prune(keep))
}
