package volume

import (
	"context"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// Held lists the volumes that keep a local machine from going without consent. A directory that has no object yet is one.
func (g *Gate) Held(ctx context.Context, m *v1.Machine) (held loss.Volumes, err error) {
	if m.Spec.Type != v1.MachineLocal || g.Disk == "" {
		return nil, nil
	}
	known, err := g.Records.Volumes(ctx, m.Spec.ID)
	if err != nil {
		return nil, err
	}
	if !g.Disk.Exists(m.Spec.ID) && m.Annotations[v1.ForceAnnotation] != "true" {
		return loss.InUse(known), nil // Its mount may only be late.
	}
	names, err := g.Disk.Volumes(m.Spec.ID)
	for _, name := range names {
		if object := find(known, m.Spec.ID, name); object != nil {
			held = append(held, loss.InUse([]v1.Volume{*object})...)
		} else {
			held = append(held, loss.Volume{Name: name, Node: m.Spec.NodeName})
		}
	}
	return held, err
}
