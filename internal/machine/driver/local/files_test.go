package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

func TestAMachineHoldsAValidTokenOnlyWhileItNeedsOne(t *testing.T) {
	files, created := machineFiles(t.TempDir()), 0
	sync := func(life time.Duration) {
		t.Helper()
		err := files.syncToken(t.Context(), func(context.Context) (jointoken.Token, error) {
			created++
			return jointoken.New("serviceaaa", "10.214.0.1:7443", jointoken.Pin{}, time.Now().Add(life)), nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	sync(-time.Minute)
	sync(time.Hour)
	sync(time.Hour)
	if created != 2 {
		t.Errorf("%d tokens were created, want the expired one and its replacement", created)
	}
	if err := files.syncToken(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if _, err := files.read(agentDir.Token()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading the token gives %v", err)
	}
}

func TestAMachineCannotBlockOrMisleadTheServiceWithItsFiles(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	for name, create := range map[string]func(path string) error{
		"a FIFO": func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"a link to the host": func(path string) error {
			return errors.Join(os.WriteFile(secret, []byte("secret"), 0o600), os.Symlink(secret, path))
		},
	} {
		root := t.TempDir()
		path := filepath.Join(root, agentDir.ConnectError())
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), create(path)); err != nil {
			t.Fatal(err)
		}
		if text := machineFiles(root).agentError(); text != "" {
			t.Errorf("%s reads as %q", name, text)
		}
	}
}
