package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// AskToStop has a sandbox begin to stop, and does not wait. It reports whether the sandbox still runs. Stop must follow.
func (s Sandbox) AskToStop() (running bool, err error) {
	rec, err := s.record()
	if err != nil || !rec.Init.alive() {
		return false, err
	}
	return true, rec.askToStop()
}

func (rec record) askToStop() error {
	if rec.Shape.Kind == Machine && rec.Init.alive() {
		// Without the file the pods are killed, which is no reason not to stop.
		_ = touchIn(State{PID: rec.Init.PID}.Path("/"), StoppingFile[1:])
	}
	return rec.Init.signal(syscall.SIGTERM)
}

// touchIn follows no link out of root.
func touchIn(root, name string) error {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	f, err := dir.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

// Mounts returns those with which the sandbox runs, and whether Ensure would restart it for spec.
func (s Sandbox) Mounts(spec Spec) (running []Mount, restarts bool) {
	rec, rep, _ := s.inspect() // Ensure tells of a failure.
	if rep == nil {
		return nil, false
	}
	return rec.Shape.Mounts, !rec.Shape.equal(shapeOf(spec))
}
