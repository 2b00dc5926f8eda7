package controlplane

import (
	"context"
	"errors"
	"fmt"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
)

var (
	keysStep      = crashpoint.Declare("create", "keys")
	rotationSteps = map[plane.Stage]crashpoint.Step{
		plane.StageTrust:  crashpoint.Declare("rotate", "trust"),
		plane.StageSwitch: crashpoint.Declare("rotate", "switch"),
		plane.StageRetire: crashpoint.Declare("rotate", "retire"),
	}
)

// ensureKeys creates, rotates and renews a cluster's keys and certificates, and saves them if they have changed.
func (m *Manager) ensureKeys(ctx context.Context, c *v1.Cluster, spec plane.Spec, rotation plane.Rotation) (plane.Keys, error) {
	now := m.Clock.Now()
	stored, err := m.Management.Keys(ctx, spec.ID)
	if errors.Is(err, management.ErrNotFound) {
		if c.Status.Endpoint != "" {
			// New keys could not read the Secrets in its etcd, and would overwrite the last copy of the old ones.
			return plane.Keys{}, fmt.Errorf("its keys are missing; put back the Secret %s/%s", v1.SystemNamespace, management.KeysName(spec.ID))
		}
		stored.Keys, err = plane.NewKeys(spec.ID, now)
	}
	if err != nil {
		return plane.Keys{}, err
	}
	var rotated, renewed bool
	if rotation.Stage != 0 {
		stored.Keys, rotated, err = stored.Rotate(spec.ID, rotation, now)
		if err != nil {
			return plane.Keys{}, err
		}
	}
	stored.Keys, renewed, err = stored.Renew(spec, m.ServiceCA, now)
	if err != nil || !rotated && !renewed {
		return stored.Keys, err
	}
	save := keysStep
	if rotated {
		save = rotationSteps[stored.Rotation.Stage]
	}
	return stored.Keys, save.Run(func() error { return m.Management.SaveKeys(ctx, spec.ID, stored) })
}

// Keys returns a cluster's keys without starting anything. It creates them for a cluster that has never run.
func (m *Manager) Keys(ctx context.Context, c *v1.Cluster) (plane.Keys, error) {
	stored, err := m.Management.Keys(ctx, c.Status.ID)
	if !errors.Is(err, management.ErrNotFound) || c.Status.Endpoint != "" {
		return stored.Keys, err
	}
	stored.Keys, err = plane.NewKeys(c.Status.ID, m.Clock.Now())
	if err != nil {
		return plane.Keys{}, err
	}
	return stored.Keys, keysStep.Run(func() error { return m.Management.SaveKeys(ctx, c.Status.ID, stored) })
}
