package process

import (
	"io"
	"os"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/sandbox"
)

func running(box sandbox.Sandbox, now time.Time) (plane.Running, error) {
	state, err := box.State()
	if err != nil || !state.Running {
		return plane.Running{}, err
	}
	have := plane.Running{Statuses: state.Programs}
	have.Serving, have.ServingFor = serving(state.Path(plane.ServingFile), now)
	have.Programs, err = box.Programs()
	return have, err
}

// serving reads a file that the plane's user could have replaced by anything. There is none before the first start.
func serving(path string, now time.Time) (address string, age time.Duration) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", 0
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", 0
	}
	text, _ := io.ReadAll(io.LimitReader(f, 64))
	return string(text), now.Sub(info.ModTime())
}
