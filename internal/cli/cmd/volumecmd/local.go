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

// keptHere lists the volumes that this machine has kept since it left its cluster. While it is in one, the service looks after them.
func keptHere() (all []v1.Volume, err error) {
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

// isKeptAt reports whether a volume is at this path of a joined machine that has left.
func isKeptAt(v *v1.Volume, path string) bool {
	return v.Spec.MachineType == v1.MachineJoined && v.Status.Phase == v1.VolumeKept && v.Status.Path == path
}

// eraseHere takes the agent's directory away with the last volume.
func eraseHere(name string) error {
	dir := agentDir()
	if err := os.RemoveAll(filepath.Join(dir.Volumes(), name)); err != nil {
		return err
	}
	if os.Remove(dir.Volumes()) == nil {
		os.Remove(string(dir)) // It stays if it holds anything else.
	}
	return nil
}
