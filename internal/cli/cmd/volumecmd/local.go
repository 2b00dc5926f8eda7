package volumecmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	agentstate "github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

func agentDir() agentstate.Dir {
	dir, _ := home.Find(home.DefaultAgent)
	return agentstate.Dir(dir)
}

// localVolumes lists the volumes that this machine has kept since it left its cluster.
// While the machine is in a cluster, the service manages them, and the list is empty.
func localVolumes() (all []v1.Volume, err error) {
	dir := agentDir()
	if _, err := os.Stat(dir.Host()); err == nil {
		return nil, nil
	}
	names, err := ondisk.List(dir.Volumes())
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("this machine has kept volumes in %s, which only root can read; run this with sudo", dir.Volumes())
	}
	for _, name := range names {
		v := v1.Volume{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v1.VolumeSpec{PersistentVolume: name, MachineType: v1.MachineJoined},
			Status:     v1.VolumeStatus{Phase: v1.VolumeKept, Path: filepath.Join(dir.Volumes(), name)},
		}
		if info, err := os.Stat(v.Status.Path); err == nil {
			v.CreationTimestamp = metav1.NewTime(info.ModTime())
		}
		all = append(all, v)
	}
	return all, err
}

// isKeptAt reports whether a volume is kept at this path on a joined machine that has left its cluster.
func isKeptAt(v *v1.Volume, path string) bool {
	return v.Spec.MachineType == v1.MachineJoined && v.Status.Phase == v1.VolumeKept && v.Status.Path == path
}

// eraseLocalVolume erases a volume on this machine. After the last volume, it removes the agent's directory too.
func eraseLocalVolume(name string) error {
	dir := agentDir()
	if err := os.RemoveAll(filepath.Join(dir.Volumes(), name)); err != nil {
		return err
	}
	if os.Remove(dir.Volumes()) == nil {
		os.Remove(string(dir)) // The directory stays if it is not empty.
	}
	return nil
}
