package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

var (
	putTokenStep    = crashpoint.Declare("machine", "put-token")
	removeTokenStep = crashpoint.Declare("machine", "remove-token")
)

// maxFileBytes is far above the size of a token, an identity or an error.
const maxFileBytes = 1 << 20

// machineFiles is the host's path of a machine's root directory. No access follows a symbolic link out of it.
type machineFiles string

// syncToken keeps a valid join token in the machine, or none if create is nil.
func (f machineFiles) syncToken(ctx context.Context, create func(context.Context) (jointoken.Token, error)) error {
	text, err := f.read(agentDir.Token())
	if create == nil {
		return removeTokenStep.RunIf(err == nil, func() error { return f.remove(agentDir.Token()) })
	}
	if have, err := jointoken.Parse(string(text)); err == nil && time.Now().Before(have.Expires) {
		return nil
	}
	token, err := create(ctx)
	if err != nil {
		return err
	}
	return putTokenStep.Run(func() error { return f.write(agentDir.Token(), token.Reveal(), 0o600) })
}

// lacksIdentity reports whether the agent's identity file is missing or damaged.
func (f machineFiles) lacksIdentity() bool {
	text, err := f.read(agentDir.Identity())
	return errors.Is(err, fs.ErrNotExist) || err == nil && !json.Valid(text)
}

func (f machineFiles) agentError() string {
	text, _ := f.read(agentDir.ConnectError()) // An agent that never failed has written none.
	return fmt.Sprintf("%.500s", strings.ToValidUTF8(string(text), ""))
}

func (f machineFiles) read(file string) (text []byte, err error) {
	err = f.inRoot(file, func(root *os.Root, name string) error {
		opened, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Opening a FIFO would block.
		if err != nil {
			return err
		}
		defer opened.Close()
		text, err = io.ReadAll(io.LimitReader(opened, maxFileBytes))
		return err
	})
	return text, err
}

func (f machineFiles) write(file, content string, perm fs.FileMode) error {
	if err := os.MkdirAll(string(f), 0o755); err != nil {
		return err
	}
	return f.inRoot(file, func(root *os.Root, name string) error {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		return root.WriteFile(name, []byte(content), perm)
	})
}

func (f machineFiles) remove(file string) error {
	if err := f.inRoot(file, (*os.Root).Remove); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f machineFiles) inRoot(file string, act func(root *os.Root, name string) error) error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	return act(root, strings.TrimPrefix(file, "/"))
}
