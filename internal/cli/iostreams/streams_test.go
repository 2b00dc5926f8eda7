//go:build linux

package iostreams_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/cli"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/cli/iostreams"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestOnlyItsOwnerMayReadAFileThatGetsASecret(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Answer(userapi.RouteCreateToken, userapi.TokenInfo{Token: "secret"})
	w.Answer(userapi.RouteBackupKeys, userapi.BackupKeys{File: "secret"})
	for command, want := range map[string]os.FileMode{
		"kubeconfig": 0o600, "cluster kubeconfig dev": 0o600, "backup key": 0o600, "node token dev": 0o600, "node token dev -o json": 0o600,
		"cluster list": 0o644,
	} {
		file := clitest.Must(os.Create(filepath.Join(t.TempDir(), "out")))
		defer file.Close()
		if err := file.Chmod(0o644); err != nil {
			t.Fatal(err)
		}
		var stderr clitest.Buffer
		code := cli.Run(t.Context(),
			&app.App{Streams: iostreams.Streams{Stdin: w.Stdin, Stdout: file, Stderr: &stderr}}, strings.Fields(command))
		if info := clitest.Must(file.Stat()); code != 0 || info.Size() == 0 || info.Mode() != want {
			t.Errorf("%s: exit code %d, %d bytes with mode %v, want %v\n%s", command, code, info.Size(), info.Mode(), want, &stderr)
		}
	}
}
