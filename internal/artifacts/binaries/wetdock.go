package binaries

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/wetdock/wetdock/internal/base/version"
)

// Wetdock returns the wetdock binary for linux/arch: the running one, or the one in this
// version's release archive for that architecture, unpacked in the cache or the Source directory.
func (c Cache) Wetdock(arch string) (string, error) {
	plat, err := linux(arch)
	if err != nil {
		return "", err
	}
	if plat == (platform{runtime.GOOS, runtime.GOARCH}) {
		return runningBinary()
	}
	for _, prefix := range c.releases(plat) {
		path := filepath.Join(prefix, "bin", "wetdock")
		if !isBinary(path) {
			continue
		}
		if !runsOn(path, arch) {
			return "", fmt.Errorf("%s is not a binary for %s; %s", path, plat, c.releaseRemedy(plat))
		}
		return path, nil
	}
	return "", fmt.Errorf("there is no wetdock for %s here; %s", plat, c.releaseRemedy(plat))
}

func runsOn(path, arch string) bool {
	f, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return f.Machine == map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]
}

// releaseName is the name of a release archive without its extension, and of the only directory in the archive.
func releaseName(plat platform) string {
	return fmt.Sprintf("wetdock_%s_%s_%s", version.String(), plat.os, plat.arch)
}

// releases lists where an unpacked release may be.
func (c Cache) releases(plat platform) []string {
	out := []string{filepath.Join(c.Dir, releaseName(plat))}
	if c.Source != "" && !strings.Contains(c.Source, "://") {
		out = append(out, filepath.Join(c.Source, releaseName(plat)))
	}
	return out
}

func (c Cache) releaseRemedy(plat platform) string {
	return fmt.Sprintf("get %[1]s.tar.gz from the release, or from make package PLATFORMS=%[2]s VERSION=%[3]s, and unpack it on the service's host: tar -xzf %[1]s.tar.gz -C %[4]s",
		releaseName(plat), plat, version.String(), c.Dir)
}

func executable() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// runningBinary returns a path to the running binary, even if its file has since been replaced or removed.
func runningBinary() (string, error) {
	self := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	want, err := os.Stat(self)
	if err != nil {
		return executable()
	}
	if path, err := executable(); err == nil {
		if got, err := os.Stat(path); err == nil && os.SameFile(want, got) {
			return path, nil
		}
	}
	return self, nil
}
