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
	netnsDir       = "/run/netns"
	standardSocket = "/run/containerd/containerd.sock"
	standardRoot   = "/var/lib/containerd"
)

// socketLink leads from standardSocket to Socket. It is relative, so that it holds in a pod that mounts /run elsewhere.
var socketLink = filepath.Join("..", filepath.Base(state.RunDir), filepath.Base(Socket))

// LinkStandardPaths makes containerd's usual socket lead to this node's, and reports whether it does. A joined machine that has
// a containerd of its own is left alone: Docker would take whichever it finds there. A local machine also gets the usual root.
func LinkStandardPaths(dir state.Dir, local bool) (bool, error) {
	for _, folder := range []string{cniBinDir, netnsDir} {
		_ = os.MkdirAll(folder, 0o755) // A DaemonSet may insist on it. The node itself does not, and /opt may be read-only.
	}
	if local {
		_ = link(dir.Containerd(), standardRoot) // The node itself does not need it.
	} else if _, err := exec.LookPath("containerd"); err == nil {
		return false, UnlinkStandardSocket()
	}
	err := link(socketLink, standardSocket)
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
	return target == socketLink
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
