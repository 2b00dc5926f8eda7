//go:build linux

package hack

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The script finds wetdock and as-root below the current directory, so both are stand-ins here.
func TestUninstallDeletesFilesOnlyAfterAPurge(t *testing.T) {
	script, err := filepath.Abs("uninstall")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		args       []string
		exit, call string
		deleted    bool
	}{
		"it never answers for the user": {nil, "0", "down|--purge|", true},
		"flags are passed on": {[]string{"--yes", "--including", "/mnt/nas share", "--including=prod"}, "0",
			"down|--purge|--yes|--including|/mnt/nas share|--including=prod|", true},
		"the purge is refused":       {[]string{"--yes"}, "1", "down|--purge|--yes|", false},
		"a flag that purges nothing": {[]string{"--help"}, "0", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			files := map[string]string{
				"hack/as-root": "#!/bin/sh\nexec \"$@\"\n", "bin/wetdock": "#!/bin/sh\nprintf '%s|' \"$@\" >call\nexit " + c.exit + "\n",
				"prefix/bin/other": "", "cache/other": "",
			}
			installed := []string{"prefix/bin/wetdock", "prefix/bin/kubectl-wetdock", "prefix/libexec/wetdock/runc",
				"cache/kubernetes/linux-amd64/kubelet"}
			for _, file := range installed {
				files[file] = ""
			}
			for file, content := range files {
				path := filepath.Join(dir, file)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.CommandContext(t.Context(), script, append([]string{filepath.Join(dir, "prefix")}, c.args...)...)
			cmd.Dir = dir
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "WETDOCK_CACHE=" + filepath.Join(dir, "cache")}
			out, err := cmd.CombinedOutput()
			if call, _ := os.ReadFile(filepath.Join(dir, "call")); string(call) != c.call || (err == nil) != c.deleted {
				t.Errorf("it called %q, want %q, and ended with %v: %s", call, c.call, err, out)
			}
			check := func(wantGone bool, files ...string) {
				for _, file := range files {
					if _, err := os.Stat(filepath.Join(dir, file)); (err != nil) != wantGone {
						t.Errorf("%s: %v, want it gone: %t", file, err, wantGone)
					}
				}
			}
			check(c.deleted, installed...)
			check(false, "prefix/bin/other", "cache/other")
		})
	}
}
