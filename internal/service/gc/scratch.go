package gc

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
)

var (
	// halfWritten is how atomicfile names a file until it is whole.
	halfWritten = regexp.MustCompile(`^\.(.+)\.[0-9]+$`)
	archive     = regexp.MustCompile(`^(upload-[0-9]+(\.partial)?|[0-9a-f]{64}\.tar)$`)
)

// scratch lists the files that an earlier run of the service died in the middle of.
func (c *Collector) scratch(clusters []v1.Cluster) []string {
	paths := slices.Concat(HalfWritten(c.Home), filesIn(c.Home.Host(), halfWritten.MatchString))
	for _, id := range home.IDsIn(c.Home.Planes()) {
		paths = append(paths, filesIn(filepath.Join(c.Home.Planes(), id, "files"), halfWritten.MatchString)...)
	}
	for i := range clusters {
		if status := &clusters[i].Status; status.ID != "" {
			paths = append(paths, filesIn(filepath.Join(c.Home.Images(), status.ID), func(name string) bool {
				return archive.MatchString(name) && !slices.ContainsFunc(status.Images, func(i v1.Image) bool { return strings.HasPrefix(name, i.SHA256) })
			})...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !info.ModTime().Before(c.Started)
	})
}

// HalfWritten lists the unfinished copies of the home's own files. Others' files may lie beside them.
func HalfWritten(h home.Home) []string {
	return filesIn(string(h), func(name string) bool {
		match := halfWritten.FindStringSubmatch(name)
		return match != nil && slices.Contains(h.Entries(), filepath.Join(string(h), match[1]))
	})
}

func filesIn(dir string, wanted func(name string) bool) (paths []string) {
	entries, _ := os.ReadDir(dir) // What cannot be seen is not removed.
	for _, e := range entries {
		if e.Type().IsRegular() && wanted(e.Name()) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}
