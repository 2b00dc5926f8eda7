package binaries

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// folder is the operator's folder: laid out like the release site, or a copy of a cache.
type folder string

func (f folder) String() string { return string(f) }

// locate returns the path of a program, or "".
func (f folder) locate(r release, plat platform, name string) string {
	for _, dir := range []string{sitePath(r, plat), releaseDir(plat, r)} {
		if path := filepath.Join(string(f), dir, name); isProgram(path) {
			return path
		}
	}
	return ""
}

func (f folder) find(_ context.Context, want release, plat platform, name string) (release, error) {
	have := append(releasesIn(string(f)), releasesIn(filepath.Join(string(f), kubernetesDir(plat)))...)
	have = slices.DeleteFunc(have, func(r release) bool { return f.locate(r, plat, name) == "" })
	if r, ok := pick(have, want); ok {
		return r, nil
	}
	return release{}, errAbsent
}

func (f folder) fetch(_ context.Context, o order) error {
	for _, name := range o.names {
		from := f.locate(o.release, o.platform, name)
		if from == "" {
			return lacks(name)
		}
		o.progress.say("copying %s %s from %s", name, o.release, f)
		digest, err := copyFile(filepath.Join(o.out, name), from)
		if err != nil {
			return err
		}
		// The operator vouches for the folder, so a checksum is optional here.
		checksum, err := os.ReadFile(from + ".sha256")
		if err == nil {
			err = verify(name, digest, checksum)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
