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

var errSilent = errors.New("etcd does not answer")

// saveSnapshot hands save a snapshot, which etcd must begin within patience.
func saveSnapshot(ctx context.Context, from etcd.Client, patience time.Duration, save func(etcd.Status, io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silent := time.AfterFunc(patience, cancel)
	defer silent.Stop()
	status, err := from.Status(ctx)
	if err != nil {
		return errSilent
	}
	if status.Corrupt() {
		return fmt.Errorf("%w: etcd has found its data damaged; restore an earlier backup", errUnreadable)
	}
	snapshot, err := from.Snapshot(ctx)
	if err != nil {
		return errSilent
	}
	defer snapshot.Close()
	silent.Stop()
	return save(status, snapshot)
}

// saveWithoutWaiting never waits for a control plane. If that is stopped or dead, it reads the database on disk.
func (k *Keeper) saveWithoutWaiting(ctx context.Context, c *v1.Cluster, save func(etcd.Status, io.Reader) error) error {
	if !c.Status.Stopped {
		if err := saveSnapshot(ctx, k.Runner.Etcd(c.Status.ID), finalAnswerTime, save); !errors.Is(err, errSilent) {
			return err
		}
	}
	served := false
	err := k.ServeCopy(ctx, c, func(ctx context.Context, from etcd.Client) error {
		return saveSnapshot(ctx, from, answerTime, func(status etcd.Status, snapshot io.Reader) error {
			served = true
			return save(status, snapshot)
		})
	})
	if err != nil && !served && !errors.Is(err, plane.ErrNoRoom) {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return err
}
