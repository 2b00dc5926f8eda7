package volume

import (
	"context"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// Blocking lists the volumes that block a local machine's removal until the user consents. It includes
// directories that have no object yet.
func (mgr *Manager) Blocking(ctx context.Context, m *v1.Machine) (held loss.Volumes, err error) {
	if m.Spec.Type != v1.MachineLocal || mgr.Disk == "" {
		return nil, nil
	}
	known, err := mgr.Management.Volumes(ctx, m.Spec.ID)
	if err != nil {
		return nil, err
	}
	if !mgr.Disk.Exists(m.Spec.ID) && m.Annotations[v1.ForceAnnotation] != "true" {
		return loss.InUse(known), nil // The machine's file system may not be mounted yet.
	}
	names, err := mgr.Disk.Volumes(m.Spec.ID)
	for _, name := range names {
		if object := find(known, m.Spec.ID, name); object != nil {
			held = append(held, loss.InUse([]v1.Volume{*object})...)
		} else {
			held = append(held, loss.Volume{Name: name, Node: m.Spec.NodeName})
		}
	}
	return held, err
}
