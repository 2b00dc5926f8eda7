package binaries

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pins "github.com/wetdock/wetdock/runtime"
)

// cacheWithout returns a cache with a stand-in for every bundled binary but one.
func cacheWithout(t *testing.T, plat platform, absent string) Cache {
	cache := Cache{Dir: t.TempDir()}
	for _, r := range pins.Recipes() {
		for _, p := range r.Programs {
			if p.Name != absent {
				write(t, filepath.Join(cache.Dir, recipeDir(r, plat), p.Name), p.Name)
			}
		}
	}
	return cache
}

func TestMissingBinaryIsBuilt(t *testing.T) {
	cache := cacheWithout(t, here, "hello")
	// As in a systemd unit, and with settings that are meant for other builds.
	t.Setenv("HOME", "")
	t.Setenv("GOOS", "windows")
	t.Setenv("GOFLAGS", "-mod=vendor")
	var lines []string
	paths, err := cache.Bundled(t.Context(), arch, func(line string) { lines = append(lines, line) })
	must(t, err)
	if !slices.Contains(lines, "building hello 1 for "+here.String()) || read(t, paths["etcd"]) != "etcd" {
		t.Errorf("progress: %q", lines)
	}
	host, _ := os.Hostname()
	if out, err := exec.Command(paths["hello"]).Output(); err != nil || string(out) != "Hello from "+host+"\n" {
		t.Errorf("hello: %q, %v", out, err)
	}
	if files := filesIn(t, cache.Dir); len(files) != len(paths) {
		t.Errorf("the cache holds %v", files)
	}
}

func TestFailedBuildSaysWhy(t *testing.T) {
	cache := cacheWithout(t, here, "etcd")
	before := filesIn(t, cache.Dir)
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOPROXY", "off")
	_, err := cache.Bundled(t.Context(), arch, nil)
	wantError(t, err, "build etcd "+pins.Etcd, "GOPROXY=off", "needs a Go module proxy")
	if after := filesIn(t, cache.Dir); !slices.Equal(before, after) {
		t.Errorf("the cache holds %v", after)
	}
}

func TestGoIsFoundBeyondPath(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	dir := t.TempDir()
	places := []string{filepath.Join(dir, "absent", "go"), filepath.Join(dir, "go-1*", "go")}
	if _, err := findGo(places); !errors.Is(err, errNoGo) {
		t.Errorf("got %v", err)
	}
	write(t, filepath.Join(dir, "go-1.25", "go"), "old")
	write(t, filepath.Join(dir, "go-1.26", "go"), "new")
	if path, err := findGo(places); err != nil || read(t, path) != "new" {
		t.Errorf("got %q, %v", path, err)
	}
}

func TestInstalledBinariesCountOnlyWithTheirStamp(t *testing.T) {
	cache := cacheWithout(t, here, "")
	cache.Source = t.TempDir()
	dir := filepath.Join(cache.Source, releaseName(here), "libexec", "wetdock")
	for name, corrupt := range map[string]func(){
		"other pins":     func() { write(t, filepath.Join(dir, stampFile), strings.Replace(stamp(here), pins.Etcd, "3.0.0", 1)) },
		"other platform": func() { write(t, filepath.Join(dir, stampFile), stamp(platform{"linux", "riscv64"})) },
		"missing binary": func() { must(t, os.Remove(filepath.Join(dir, "ctr"))) },
	} {
		must(t, cache.InstallBundled(t.Context(), arch, dir, false, nil))
		if paths, err := cache.Bundled(t.Context(), arch, nil); err != nil || paths["ctr"] != filepath.Join(dir, "ctr") {
			t.Errorf("installed: got %v, %v", paths, err)
		}
		corrupt()
		if paths, err := cache.Bundled(t.Context(), arch, nil); err != nil || !strings.HasPrefix(paths["etcd"], cache.Dir) {
			t.Errorf("%s: got %v, %v", name, paths, err)
		}
	}
}

func TestAnEarlyInstallBuildsNoLateBinaryAndKeepsNoOldOne(t *testing.T) {
	cache := cacheWithout(t, here, "metrics-server")
	cache.Source = t.TempDir()
	dir := filepath.Join(cache.Source, releaseName(here), "libexec", "wetdock")
	write(t, filepath.Join(dir, "metrics-server"), "from other pins")
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOPROXY", "off")
	must(t, cache.InstallBundled(t.Context(), arch, dir, true, nil))
	if paths, err := cache.Bundled(t.Context(), arch, nil); err != nil || paths["etcd"] != filepath.Join(dir, "etcd") {
		t.Errorf("got %v, %v", paths, err)
	}
	if paths, err := cache.Late(arch); !errors.Is(err, ErrNotBuilt) {
		t.Errorf("the late binaries are %v, %v", paths, err)
	}
	wantError(t, cache.InstallBundled(t.Context(), arch, dir, false, nil), "build metrics-server")
}

func TestWetdockForEachArchitecture(t *testing.T) {
	cache := Cache{Dir: t.TempDir()}
	self, err := executable()
	must(t, err)
	if path, err := cache.Wetdock(arch); err != nil || path != self {
		t.Errorf("got %q, %v; want %q", path, err, self)
	}

	other, machine := platform{"linux", "arm64"}, elf.EM_AARCH64
	if other == here {
		other.arch, machine = "amd64", elf.EM_X86_64
	}
	_, err = cache.Wetdock(other.arch)
	wantError(t, err, "tar -xzf "+releaseName(other)+".tar.gz -C "+cache.Dir)

	path := filepath.Join(cache.Dir, releaseName(other), "bin", "wetdock")
	write(t, path, fakeBinary(t, elf.EM_RISCV))
	_, err = cache.Wetdock(other.arch)
	wantError(t, err, "is not a binary for "+other.String())

	write(t, path, fakeBinary(t, machine))
	if got, err := cache.Wetdock(other.arch); err != nil || got != path {
		t.Errorf("got %q, %v", got, err)
	}
}

// fakeBinary returns the smallest content that passes for an executable.
func fakeBinary(t *testing.T, machine elf.Machine) string {
	h := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var out bytes.Buffer
	must(t, binary.Write(&out, binary.LittleEndian, h))
	return out.String()
}
