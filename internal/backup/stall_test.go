package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func lastBackupIn(storeID string) *v1.Backup {
	return &v1.Backup{Spec: v1.BackupSpec{Reason: v1.BackupDeletion}, Status: v1.BackupStatus{Store: storeID}}
}

// The clock in these tests is synctest's.
func TestAStoreThatHangsIsGivenUpInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start, mounted := &Manager{}, time.Now(), make(chan struct{})
		hang := func(context.Context) error { <-mounted; return nil } // A dead mount ignores the context.
		for range 3 {
			err := m.runOnStore(t.Context(), lastBackupIn("nas"), hang)
			if !errors.Is(err, errStalled) || !isStoreFailure(err) || time.Since(start) != stallTimeout {
				t.Fatalf("after %v: %v", time.Since(start), err)
			}
		}
		close(mounted)
		time.Sleep(stallCooldown + time.Second)
		if err := m.runOnStore(t.Context(), lastBackupIn("nas"), hang); err != nil {
			t.Errorf("once the store is back: %v", err)
		}
	})
}

func TestALastBackupThatMakesProgressIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		c := f.cluster(v1.BackupPolicy{})
		c.Status.Replicas, c.DeletionTimestamp = 1, new(metav1.Now())
		f.check(f.runOnStore(t.Context(), lastBackupIn("nas"), func(ctx context.Context) error {
			snapshot := store.CountAsProgress(ctx, bytes.NewReader(make([]byte, 100)))
			for range 100 {
				time.Sleep(stallTimeout - time.Second)
				if _, err := io.CopyN(io.Discard, snapshot, 1); err != nil {
					return err
				}
			}
			return ctx.Err()
		}))
		if state, err := f.EnsureLast(t.Context(), c, time.Now()); err != nil || state.Stalled {
			t.Errorf("after %v: %+v: %v", time.Since(c.DeletionTimestamp.Time), state, err)
		}
	})
}

func TestAChosenStoreThatTricklesIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := (&Manager{}).runOnStore(t.Context(), lastBackupIn("nas"), func(ctx context.Context) error {
			for pause.For(ctx, time.Second) {
				store.NoteProgress(ctx)
			}
			return ctx.Err()
		})
		if took := time.Since(start); !isStoreFailure(err) || took < slowStoreTimeout || took > slowStoreTimeout+stallTimeout {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

// A FIFO in the place of the marker file blocks in the kernel, as a dead mount does.
func TestALastBackupGoesToTheDefaultStoreWhenTheChosenOneHangs(t *testing.T) {
	f, nas := newFixture(t), userapi.BackupStore{Location: filepath.Join(t.TempDir(), "nas")}
	_, err := f.ChangeSettings(t.Context(), userapi.BackupChange{Store: &nas})
	f.check(err)
	marker := filepath.Join(nas.Location, ".wetdock-store")
	f.check(errors.Join(os.Remove(marker), syscall.Mkfifo(marker, 0o600)))
	writer, err := os.OpenFile(marker, os.O_RDWR, 0)
	f.check(err)
	defer writer.Close() // This unblocks the read that hangs.

	// This is a backup of the management data, for which the fixture needs no etcd.
	b := newBackup(ManagementRequest.NamespacedName, "last", v1.BackupDeletion)
	f.check(f.Management.Create(t.Context(), b))
	_, err = f.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(b)})
	f.check(errors.Join(err, f.Management.Get(t.Context(), client.ObjectKeyFromObject(b), b)))
	message := condition.Of(b.Status.Conditions, v1.ConditionReady).Message
	if !schedule.Stored(b) || b.Status.Store != defaultStoreID || !strings.Contains(message, "no progress") {
		t.Fatalf("its status is %+v", b.Status)
	}
	_, err = f.Verify(t.Context(), b)
	f.check(err)
}
