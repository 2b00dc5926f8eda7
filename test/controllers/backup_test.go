package controllers

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (e *environment) backupFiles(name string) []string {
	files, err := filepath.Glob(filepath.Join(e.home.Backups(), v1.DefaultProject, name+".*"))
	must(e.t, err)
	return files
}

func TestABackupAndItsFileComeAndGoTogether(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})

	b := c.backUp("first")
	if b.Status.ClusterID != c.id || b.Status.Version != c.plane.Version() || len(c.backupFiles("first")) != 1 {
		t.Errorf("the backup is %+v, with the files %q", b.Status, c.backupFiles("first"))
	}

	must(t, c.api.Delete(t.Context(), b))
	awaitDeleted(t, c.api, b)
	if files := c.backupFiles("first"); len(files) > 0 {
		t.Errorf("left behind: %q", files)
	}
}

func TestAStoppedClusterIsBackedUpWithoutAStart(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	c.operate(v1.OperationStop, userapi.OperationRequest{})

	c.backUp("stopped")
	if c.plane.Running() {
		t.Error("the control plane was started")
	}
}

func TestABackupOfNoClusterStallsAndSaysSo(t *testing.T) {
	e := newEnvironment(t, 0)

	b := &v1.Backup{ObjectMeta: named("first"), Spec: v1.BackupSpec{Cluster: "typo"}}
	must(t, e.api.Create(t.Context(), b))
	eventually(t, func() error {
		must(t, e.api.Get(t.Context(), inDefault(b.Name), b))
		return hasCondition(b.Status.Conditions, b.Generation, v1.ConditionStalled, metav1.ConditionTrue, `there is no cluster "typo"`)
	})
}

func TestScheduledBackupsAreTakenAndPruned(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Backups: v1.BackupPolicy{Schedule: "*/10 * * * *", Keep: 1}})

	newest := ""
	for range 2 {
		eventually(t, func() error { return expect(c.get().Status.ComingBackup != nil, "no backup is scheduled") })
		c.clock.Advance(c.get().Status.ComingBackup.Due.Sub(c.clock.Now()) + time.Second)
		eventually(t, func() error {
			stored := c.storedBackups(v1.BackupSchedule)
			if len(stored) != 1 || stored[0].Name == newest {
				return fmt.Errorf("want one backup after %q, have %+v", newest, stored)
			}
			newest = stored[0].Name
			return nil
		})
	}
}

func TestALastBackupExpires(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	c.delete()
	c.awaitDeleted()
	last := c.storedBackups(v1.BackupDeletion)[0]

	c.clock.Advance(last.Status.Expires.Sub(c.clock.Now()) + time.Second)
	awaitDeleted(t, c.api, &last)
	if files := c.backupFiles(last.Name); len(files) > 0 {
		t.Errorf("left behind: %q", files)
	}
}
