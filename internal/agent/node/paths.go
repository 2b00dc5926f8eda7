package node

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/agent/state"
)

// Socket is containerd's socket. It is not at the usual path, which Docker may be using.
const Socket = state.RunDir + "/containerd.sock"

// cAdvisor and DaemonSets expect these paths.
const (
	CNIDir         = "/etc/cni/net.d"
	cniBinDir      = "/opt/cni/bin"
	netnsDir       = "/run/netns"
	standardSocket = "/run/containerd/containerd.sock"
	standardRoot   = "/var/lib/containerd"
)

// socketLink leads from standardSocket to Socket. It is relative, so that it works in a pod that mounts /run elsewhere.
var socketLink = filepath.Join("..", filepath.Base(state.RunDir), filepath.Base(Socket))

// LinkStandardPaths links containerd's usual socket path to this node's socket, and reports whether the link is in
// place. A joined machine that has its own containerd is left alone, since Docker would use whichever socket it finds
// there. A local machine also gets a link at containerd's usual root.
func LinkStandardPaths(dir state.Dir, local bool) (bool, error) {
	for _, path := range []string{cniBinDir, netnsDir} {
		_ = os.MkdirAll(path, 0o755) // A DaemonSet may require the directory. The node itself does not, and /opt may be read-only.
	}
	if local {
		_ = link(dir.Containerd(), standardRoot) // The node itself does not need it.
	} else if _, err := exec.LookPath("containerd"); err == nil {
		return false, UnlinkStandardSocket()
	}
	err := link(socketLink, standardSocket)
	return ownsStandardSocket(), err
}

// UnlinkStandardSocket removes this node's link, and leaves another containerd's socket alone.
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
