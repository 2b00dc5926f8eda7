//go:build linux

package kubectlcmd_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/wetdock/wetdock/internal/cli/clitest"
)

func TestKubectlGetsItsArgumentsUntouched(t *testing.T) {
	w := clitest.New(t)
	cache := t.TempDir()
	bin := t.TempDir()
	check := func(want string) {
		t.Helper()
		cmd := exec.Command("/proc/self/exe", "kubectl", "--help", "--project", "a b", "--", "-o")
		cmd.Env = append(os.Environ(), clitest.AsBinary+"=1", "WETDOCK_CACHE="+cache, "PATH="+bin)
		out, err := cmd.CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 7 ||
			string(out) != want+"|--help|--project|a b|--|-o|" {
			t.Errorf("got %q, %v", out, err)
		}
	}
	w.Write(filepath.Join(bin, "kubectl"), "#!/bin/sh\nprintf '%s|' path \"$@\"; exit 7")
	check("path")
	dir := filepath.Join(cache, "kubernetes", "linux-"+runtime.GOARCH, "1.34.3")
	_ = os.MkdirAll(dir, 0o755)
	w.Write(filepath.Join(dir, "kubectl"), "#!/bin/sh\nprintf '%s|' cache \"$@\"; exit 7")
	check("cache")
}
