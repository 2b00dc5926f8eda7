package binaries

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// dirSource is the operator's directory. It is laid out like the release site, or is a copy of a cache.
type dirSource string

func (d dirSource) String() string { return string(d) }

// locate returns the path of a binary, or "".
func (d dirSource) locate(r release, plat platform, name string) string {
	for _, dir := range []string{sitePath(r, plat), releaseDir(plat, r)} {
		if path := filepath.Join(string(d), dir, name); isBinary(path) {
			return path
		}
	}
	return ""
}

func (d dirSource) find(_ context.Context, want release, plat platform, name string) (release, error) {
	have := append(releasesIn(string(d)), releasesIn(filepath.Join(string(d), kubernetesDir(plat)))...)
	have = slices.DeleteFunc(have, func(r release) bool { return d.locate(r, plat, name) == "" })
	if r, ok := pick(have, want); ok {
		return r, nil
	}
	return release{}, errAbsent
}

func (d dirSource) fetch(_ context.Context, req fetchRequest) error {
	for _, name := range req.names {
		from := d.locate(req.release, req.platform, name)
		if from == "" {
			return absentError(name)
		}
		req.progress.printf("copying %s %s from %s", name, req.release, d)
		digest, err := copyFile(filepath.Join(req.out, name), from)
		if err != nil {
			return err
		}
		// The operator is responsible for the directory's content, so a checksum is optional here.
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
