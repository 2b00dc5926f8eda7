package binaries

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

const incomingPrefix = ".incoming-"

var (
	digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._+-]{0,127}$`)
)

// File identifies a file by its name and content.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Rel is the file's path inside a store.
func (f File) Rel() string { return f.SHA256 + "/" + f.Name }

// Validate checks a File that came from elsewhere. Only a valid one has a Rel that stays inside a store.
func (f File) Validate() error {
	if !digestPattern.MatchString(f.SHA256) || f.Size < 0 {
		return fmt.Errorf("file %q needs a SHA-256 of 64 lower-case hex digits, and a size", f.Name)
	}
	return validName(f.Name)
}

func validName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a file name of at most 128 letters, digits and ._+- that starts with a letter or digit", name)
	}
	return nil
}

// Store is a content-addressed directory that all users can read: Dir/<sha256>/<name>. Use it through a pointer; it is
// safe for concurrent use.
type Store struct {
	Dir string
	// Fixed, if set, is a directory that never changes, such as one in a container image. Add links to its files instead
	// of copying them.
	Fixed string

	digests digestCache

	mu       sync.Mutex      // also orders Prune and the moves into place
	incoming map[string]bool // the temporary directories in use
}

// Path returns where f is, or would be. It is "" for an invalid File.
func (s *Store) Path(f File) string {
	if f.Validate() != nil {
		return ""
	}
	return filepath.Join(s.Dir, f.SHA256, f.Name)
}

// Has reports whether f is there and intact. It reads the file only if that has changed since it was stored.
func (s *Store) Has(f File) bool {
	file, err := os.Open(s.Path(f))
	if err != nil {
		return false
	}
	defer file.Close()
	digest, info, err := s.digests.of(s.Dir, file)
	return err == nil && digest == f.SHA256 && info.Size() == f.Size
}

// Add stores the file at path under name: as a hard link if only root can change it, else as a copy.
// Adding the same file again reads nothing, even after a restart.
func (s *Store) Add(name, path string) (File, error) {
	if err := validName(name); err != nil {
		return File{}, err
	}
	if err := mkdirPublic(s.Dir); err != nil {
		return File{}, err
	}
	source, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer source.Close()
	digest, info, err := s.digests.of(s.Dir, source)
	if err != nil {
		return File{}, err
	}
	f := File{Name: name, SHA256: digest, Size: info.Size()}
	if s.Has(f) {
		return f, nil
	}
	return f, s.install(f, func(temp string) error {
		if s.Fixed != "" && strings.HasPrefix(path, s.Fixed+"/") {
			return os.Symlink(path, temp)
		}
		if linkable(info) && link(temp, path, info) {
			return nil
		}
		return receive(temp, f, io.NewSectionReader(source, 0, f.Size))
	})
}

// link creates a hard link at to, and reports whether the link refers to exactly the file that info describes.
func link(to, from string, info fs.FileInfo) bool {
	from, err := filepath.EvalSymlinks(from)
	if err != nil || os.Link(from, to) != nil {
		return false
	}
	if got, err := os.Stat(to); err == nil && os.SameFile(got, info) {
		return true
	}
	os.Remove(to)
	return false
}

// Receive stores the content of r if it matches f exactly, and otherwise keeps nothing.
func (s *Store) Receive(f File, r io.Reader) error {
	if err := f.Validate(); err != nil {
		return err
	}
	return s.install(f, func(temp string) error { return receive(temp, f, r) })
}

func receive(path string, f File, r io.Reader) error {
	digest, size, err := save(path, io.LimitReader(r, f.Size+1))
	switch {
	case err != nil:
		return err
	case size != f.Size:
		return fmt.Errorf("it is damaged: it is not %d bytes long", f.Size)
	case digest != f.SHA256:
		return fmt.Errorf("it is damaged: its SHA-256 is %s, not %s", digest, f.SHA256)
	}
	return finalize(path)
}

// install calls put to write f's content to a temporary path, and then moves the file into place.
func (s *Store) install(f File, put func(temp string) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("store %s: %w", f.Name, err)
		}
	}()
	dir, err := s.createTempDir()
	if err != nil {
		return err
	}
	defer s.removeTempDir(dir)
	temp, path := filepath.Join(dir, f.Name), s.Path(f)
	if err := put(temp); err != nil {
		return err
	}
	info, err := os.Stat(temp)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := mkdirPublic(filepath.Dir(path)); err != nil {
		return err
	}
	s.digests.put(s.Dir, identity(path, info), f.SHA256)
	return os.Rename(temp, path)
}

// createTempDir creates a temporary directory that Prune leaves alone until removeTempDir is called.
func (s *Store) createTempDir() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := mkdirPublic(s.Dir); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(s.Dir, incomingPrefix)
	if err != nil {
		return "", err
	}
	if s.incoming == nil {
		s.incoming = map[string]bool{}
	}
	s.incoming[filepath.Base(dir)] = true
	return dir, nil
}

func (s *Store) removeTempDir(dir string) {
	os.RemoveAll(dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.incoming, filepath.Base(dir))
}

// Prune removes every file but those in keep, and what a killed process left half received.
func (s *Store) Prune(keep []File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	kept := map[string]bool{} // digests, and paths inside the store
	for _, f := range keep {
		kept[f.SHA256], kept[f.Rel()] = true, true
	}
	errs := []error{err}
	for _, e := range entries {
		dir := filepath.Join(s.Dir, e.Name())
		if kept[e.Name()] {
			files, err := os.ReadDir(dir)
			errs = append(errs, err)
			for _, file := range files {
				if !kept[e.Name()+"/"+file.Name()] {
					errs = append(errs, os.Remove(filepath.Join(dir, file.Name())))
				}
			}
		} else if digestPattern.MatchString(e.Name()) || strings.HasPrefix(e.Name(), incomingPrefix) && !s.incoming[e.Name()] {
			errs = append(errs, os.RemoveAll(dir))
		}
	}
	s.digests.retain(s.Dir, kept)
	return errors.Join(errs...)
}
