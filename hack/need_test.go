//go:build linux

package hack

import (
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// runWith runs a script with the stand-ins first on PATH.
func runWith(t *testing.T, standIns map[string]string, script string, args ...string) (output string, ok bool) {
	t.Helper()
	dir := t.TempDir()
	for name, body := range standIns {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), script, args...)
	cmd.Env = []string{"PATH=" + dir + ":/usr/bin:/bin"}
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

func goVersionOf(t *testing.T, modFile string) string {
	t.Helper()
	text, err := os.ReadFile(modFile)
	if err != nil {
		t.Fatal(err)
	}
	return "go" + string(regexp.MustCompile(`(?m)^go (\S+)`).FindSubmatch(text)[1])
}

// Go chooses its toolchain from go.mod alone, also for a build with -modfile.
func TestGoModAsksForTheNewestGoThatAnyBuildNeeds(t *testing.T) {
	have := goVersionOf(t, "../go.mod")
	for _, pattern := range []string{"../runtime/*.mod", "tools/*.mod", "../test/newest/*/go.mod"} {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, file := range files {
			if need := goVersionOf(t, file); version.Compare(have, need) < 0 {
				t.Errorf("%s needs %s, and go.mod names %s", file, need, have)
			}
		}
	}
	if readme, _ := os.ReadFile("../README.md"); !strings.Contains(string(readme), "Go "+have[2:]) {
		t.Errorf("the README does not name %s", have)
	}
}

func TestAnOldGoIsRefusedInPlainWords(t *testing.T) {
	want := goVersionOf(t, "../go.mod")
	for have, accepted := range map[string]bool{"go1.19.8": false, "go1.26.0": false, "go1.9": false, "": false, want: true,
		"go1.100.0": true} {
		out, ok := runWith(t, map[string]string{"go": "echo go version " + have + " linux/amd64"}, "./need-go")
		if ok != accepted || !ok && !strings.Contains(out, "needs Go "+want[2:]) {
			t.Errorf("with %q: accepted is %t: %s", have, ok, out)
		}
	}
}

func TestAPackageThatBringsNoProgramIsReported(t *testing.T) {
	standIns := map[string]string{"id": "echo 0", "apt-get": `echo apt-get "$@"`}
	out, ok := runWith(t, standIns, "./need", "sh", "absent-program")
	if ok || !regexp.MustCompile(`apt-get install .*300 absent-program\nerror: apt-get installed no working absent-program`).MatchString(out) {
		t.Errorf("it succeeded, or said:\n%s", out)
	}
}

func TestFedorasPackagesAreInstalledOneByOne(t *testing.T) {
	standIns := map[string]string{"id": "echo 0", "dirname": "echo .", "dnf": `echo dnf "$@"`}
	// Only the stand-ins remain on PATH.
	const hidden = `mount -t tmpfs none /usr/sbin; PATH=${PATH%%:*} exec ./need iptables iptables-legacy ip busybox`
	out, ok := runWith(t, standIns, "unshare", "--mount", "sh", "-ec", hidden)
	if ok || !strings.Contains(out, "--setopt=strict=0 iptables-nft iptables-legacy iproute busybox\n") || !strings.Contains(out, "EPEL") {
		t.Errorf("it succeeded, or said:\n%s", out)
	}
}
