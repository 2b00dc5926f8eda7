package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// RequestStop asks a sandbox to begin stopping, and does not wait. It reports whether the sandbox is still running. The
// caller must call Stop afterwards.
func (s Sandbox) RequestStop() (running bool, err error) {
	st, err := s.loadState()
	if err != nil || !st.Init.alive() {
		return false, err
	}
	return true, st.requestStop()
}

func (st sandboxState) requestStop() error {
	if st.Spec.Kind == Machine && st.Init.alive() {
		// Without the file the pods are killed, but the sandbox must stop anyway.
		_ = touchIn(State{PID: st.Init.PID}.Path("/"), StoppingFile[1:])
	}
	return st.Init.signal(syscall.SIGTERM)
}

// touchIn creates an empty file in root, and follows no link out of root.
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

// Mounts returns the mounts of the running sandbox, and whether Ensure would restart the sandbox for spec.
func (s Sandbox) Mounts(spec Spec) (running []Mount, restarts bool) {
	st, status, _ := s.inspect() // Ensure reports any failure.
	if status == nil {
		return nil, false
	}
	return st.Spec.Mounts, !st.Spec.equal(staticSpecOf(spec))
}
