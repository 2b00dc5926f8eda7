package node

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/agent/state"
)

// Socket is containerd's. It is not the usual one, which may be Docker's.
const Socket = state.RunDir + "/containerd.sock"

// These are where cAdvisor and DaemonSets look.
const (
	CNIDir         = "/etc/cni/net.d"
	cniBinDir      = "/opt/cni/bin"
	standardSocket = "/run/containerd/containerd.sock"
	standardRoot   = "/var/lib/containerd"
)

// LinkStandardPaths makes containerd's usual socket lead to this node's, and reports whether it does. A joined machine that has
// a containerd of its own is left alone: Docker would take whichever it finds there. A local machine also gets the usual root.
func LinkStandardPaths(dir state.Dir, local bool) (bool, error) {
	if local {
		_ = link(dir.Containerd(), standardRoot) // The node itself does not need it.
	} else if _, err := exec.LookPath("containerd"); err == nil {
		return false, UnlinkStandardSocket()
	}
	err := link(Socket, standardSocket)
	return ownsStandardSocket(), err
}

// UnlinkStandardSocket leaves another containerd's socket alone.
func UnlinkStandardSocket() error {
	if !ownsStandardSocket() {
		return nil
	}
	return os.Remove(standardSocket)
}

func ownsStandardSocket() bool {
	target, _ := os.Readlink(standardSocket)
	return target == Socket
}

// link does nothing if the path is taken.
func link(target, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o711); err != nil {
		return err
	}
	if err := os.Symlink(target, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
