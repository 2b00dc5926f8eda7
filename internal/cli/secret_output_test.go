//go:build linux

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestOnlyItsOwnerMayReadAFileThatGetsASecret(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.answer(userapi.RouteCreateToken, userapi.TokenInfo{Token: "secret"})
	w.answer(userapi.RouteBackupKeys, userapi.BackupKeys{File: "secret"})
	for command, want := range map[string]os.FileMode{
		"kubeconfig": 0o600, "cluster kubeconfig dev": 0o600, "backup key": 0o600, "node token dev": 0o600, "node token dev -o json": 0o600,
		"cluster list": 0o644,
	} {
		file := must(os.Create(filepath.Join(t.TempDir(), "out")))
		defer file.Close()
		if err := file.Chmod(0o644); err != nil {
			t.Fatal(err)
		}
		var stderr buffer
		code := (&App{Stdin: w.stdin, Stdout: file, Stderr: &stderr}).Run(t.Context(), strings.Fields(command))
		if info := must(file.Stat()); code != 0 || info.Size() == 0 || info.Mode() != want {
			t.Errorf("%s: exit code %d, %d bytes with mode %v, want %v\n%s", command, code, info.Size(), info.Mode(), want, &stderr)
		}
	}
}
