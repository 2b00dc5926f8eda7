package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

var errNoAnswer = errors.New("etcd does not answer")

// saveSnapshot passes a snapshot to save. It fails unless etcd starts the snapshot within the timeout.
func saveSnapshot(ctx context.Context, from etcd.Client, timeout time.Duration, save func(etcd.Status, io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(timeout, cancel)
	defer timer.Stop()
	status, err := from.Status(ctx)
	if err != nil {
		return errNoAnswer
	}
	if status.Corrupt() {
		return fmt.Errorf("%w: etcd has found its data damaged; restore an earlier backup", errUnreadable)
	}
	snapshot, err := from.Snapshot(ctx)
	if err != nil {
		return errNoAnswer
	}
	defer snapshot.Close()
	timer.Stop()
	return save(status, snapshot)
}

// saveWithoutWaiting never waits for a control plane. If the control plane is stopped or dead, it reads the database on disk.
func (m *Manager) saveWithoutWaiting(ctx context.Context, c *v1.Cluster, save func(etcd.Status, io.Reader) error) error {
	if !c.Status.Stopped {
		if err := saveSnapshot(ctx, m.Runner.Etcd(c.Status.ID), finalSnapshotStartTimeout, save); !errors.Is(err, errNoAnswer) {
			return err
		}
	}
	served := false
	err := m.ServeCopy(ctx, c, func(ctx context.Context, from etcd.Client) error {
		return saveSnapshot(ctx, from, snapshotStartTimeout, func(status etcd.Status, snapshot io.Reader) error {
			served = true
			return save(status, snapshot)
		})
	})
	if err != nil && !served && !errors.Is(err, plane.ErrNoSpace) {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return err
}
