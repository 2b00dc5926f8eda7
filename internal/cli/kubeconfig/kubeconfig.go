// Package kubeconfig adds clusters to the user's kubeconfig and removes them, leaving all else in it as it is.
package kubeconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/wetdock/wetdock/internal/cli/userfile"
)

// Files are the files that kubectl reads, in its order: the first to define something wins.
type Files struct {
	user  userfile.User
	paths []string
}

// Find returns the files in KUBECONFIG or, if that is not set, the user's ~/.kube/config.
func Find(user userfile.User) Files {
	paths := slices.DeleteFunc(filepath.SplitList(os.Getenv("KUBECONFIG")), func(p string) bool { return p == "" })
	if len(paths) == 0 && user.Home != "" {
		paths = []string{Default(user)}
	}
	// KUBECONFIG=/dev/null means that no file should be used.
	paths = slices.DeleteFunc(paths, func(p string) bool {
		info, err := os.Stat(p)
		return err == nil && !info.Mode().IsRegular() && !info.IsDir()
	})
	return Files{user: user, paths: paths}
}

// Default is the file that kubectl reads for the user when KUBECONFIG is not set.
func Default(user userfile.User) string { return filepath.Join(user.Home, ".kube", "config") }

// Check returns an error if a context of this name could not be merged. It changes nothing.
func (f Files) Check(name string) error {
	at, err := f.locate(name)
	if err != nil || at.entries == "" {
		return err
	}
	if err := f.user.CheckWritable(at.entries); err != nil {
		return fmt.Errorf("cannot write the kubeconfig: %w; fix that, or set KUBECONFIG to another file", err)
	}
	return nil
}

// Merged is the result of Merge.
type Merged struct {
	Path     string // empty if there is no file to write
	Context  string
	Current  bool // the merged context is the current one
	Replaced bool // the merge replaced entries of another owner
}

// Merge copies the current context of source, with the cluster and user of the same name.
// It becomes the current context if use is set, or if there is none.
func (f Files) Merge(source []byte, owner Owner, use bool) (Merged, error) {
	from, err := parse(source)
	if err != nil {
		return Merged{}, fmt.Errorf("the cluster's kubeconfig is damaged: %w", err)
	}
	name := from.current()
	if name == "" || !from.has(name) {
		return Merged{}, errors.New("the cluster's kubeconfig has no current context")
	}
	at, err := f.locate(name)
	if err != nil || at.entries == "" {
		return Merged{}, err
	}
	m := Merged{Path: at.entries, Context: name, Current: use || at.context == "" || at.context == name}
	if err := f.edit(at.entries, func(d *document) { m.Replaced = d.merge(from, name, owner) }); err != nil {
		return Merged{}, err
	}
	if m.Current && at.context != name {
		err = f.edit(at.current, func(d *document) { d.setCurrent(name) })
	}
	return m, err
}

// Remove deletes the entries of an owner or, if the owner names no cluster, all entries of its service.
// It returns the names of the deleted contexts. It continues after a file that it cannot change.
func (f Files) Remove(owner Owner) (contexts []string, err error) {
	var readable []string
	for _, path := range f.paths {
		var gone []string
		d, failure := f.read(path)
		if d != nil {
			readable = append(readable, path)
			d.remove(owner)
			if d.changed {
				failure = f.edit(path, func(d *document) { gone = d.remove(owner) })
			}
		}
		if err = errors.Join(err, failure); failure == nil {
			contexts = append(contexts, gone...)
		}
	}
	for _, path := range readable {
		if d, _ := f.read(path); d != nil && slices.Contains(contexts, d.current()) {
			err = errors.Join(err, f.edit(path, func(d *document) { d.setCurrent("") }))
		}
	}
	return contexts, err
}

// location names the files that changes must be written to, so that no other file overrides them.
type location struct {
	entries string // the file for the entries
	current string // the file for the current context
	context string // the current context now
}

func (f Files) locate(name string) (at location, err error) {
	var first string
	for _, path := range f.paths {
		d, err := f.read(path)
		if err != nil {
			return location{}, err
		}
		if d == nil {
			continue
		}
		if first == "" {
			first = path
		}
		if at.entries == "" && d.has(name) {
			at.entries = path
		}
		if at.context == "" && d.current() != "" {
			at.context = d.current()
			at.current = path
		}
	}
	if first == "" && len(f.paths) > 0 {
		first = f.paths[0]
	}
	if at.entries == "" {
		at.entries = first
	}
	if at.current == "" || slices.Index(f.paths, at.entries) < slices.Index(f.paths, at.current) {
		at.current = at.entries
	}
	return at, nil
}

// read returns nil for a file that does not exist.
func (f Files) read(path string) (*document, error) {
	data, err := f.user.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w; fix that, or set KUBECONFIG to another file", err)
	}
	d, err := parse(data)
	if err != nil {
		return nil, invalidFileError(path, err)
	}
	return d, nil
}

func (f Files) edit(path string, change func(*document)) error {
	return f.user.Edit(path, func(old []byte) ([]byte, error) {
		d, err := parse(old)
		if err != nil {
			return nil, invalidFileError(path, err)
		}
		change(d)
		if !d.changed {
			return old, nil
		}
		data, err := d.bytes()
		if err != nil {
			return nil, fmt.Errorf("%s is left as it was, because the change would break it: %w", path, err)
		}
		return data, nil
	})
}

func invalidFileError(path string, err error) error {
	return fmt.Errorf("%s is not a valid kubeconfig (%w); repair it, or set KUBECONFIG to another file", path, err)
}
