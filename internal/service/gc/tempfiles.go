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
	// tempFileName matches the name that atomicfile gives a file until it is complete.
	tempFileName = regexp.MustCompile(`^\.(.+)\.[0-9]+$`)
	archiveName  = regexp.MustCompile(`^(upload-[0-9]+(\.partial)?|[0-9a-f]{64}\.tar)$`)
)

// staleTempFiles lists the files that an earlier run of the service left unfinished.
func (c *Collector) staleTempFiles(clusters []v1.Cluster) []string {
	paths := slices.Concat(TempFiles(c.Home), filesIn(c.Home.Host(), tempFileName.MatchString))
	for _, id := range home.IDsIn(c.Home.Planes()) {
		paths = append(paths, filesIn(filepath.Join(c.Home.Planes(), id, "files"), tempFileName.MatchString)...)
	}
	for i := range clusters {
		if status := &clusters[i].Status; status.ID != "" {
			paths = append(paths, filesIn(filepath.Join(c.Home.Images(), status.ID), func(name string) bool {
				return archiveName.MatchString(name) &&
					!slices.ContainsFunc(status.Images, func(i v1.Image) bool { return strings.HasPrefix(name, i.SHA256) })
			})...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !info.ModTime().Before(c.Started)
	})
}

// TempFiles lists the unfinished copies of the home's own files. It leaves out unrelated files in the same directory.
func TempFiles(h home.Home) []string {
	return filesIn(string(h), func(name string) bool {
		match := tempFileName.FindStringSubmatch(name)
		return match != nil && slices.Contains(h.Entries(), filepath.Join(string(h), match[1]))
	})
}

func filesIn(dir string, wanted func(name string) bool) (paths []string) {
	entries, _ := os.ReadDir(dir) // Nothing is removed from an unreadable directory.
	for _, e := range entries {
		if e.Type().IsRegular() && wanted(e.Name()) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}
