//go:build linux

package console

import (
	"cmp"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
)

type backupRow struct {
	*v1.Backup
	State state
	// Orphan is true if the backup's cluster was deleted, even if a newer cluster has the same name.
	Orphan bool
}

type backupsPage struct {
	Rows  []backupRow
	Pager pager
	Size  int64
	// Policy is set only on a cluster's own page.
	Policy v1.BackupPolicy
	// Earlier counts the backups of earlier clusters with the same name.
	Earlier int
}

func (v *pageView) backups() error { return v.showBackups(http.StatusOK) }

// showBackups lists the backups of the cluster or, without a cluster, of the project.
func (v *pageView) showBackups(status int) error {
	var list v1.BackupList
	if err := v.console.API.List(v.ctx, &list, client.InNamespace(v.Project)); err != nil {
		return err
	}
	clusters, err := v.allClusters()
	if err != nil {
		return err
	}
	page := listBackups(list.Items, clusters, v.Cluster)
	page.Rows, page.Pager = paginate(page.Rows, form{Values: v.r.URL.Query()})
	return v.show(status, "backups", "Backups", page)
}

// listBackups returns the backups of the cluster only, or all backups if only is nil.
func listBackups(all []v1.Backup, clusters []v1.Cluster, only *v1.Cluster) (page backupsPage) {
	byName := map[string]*v1.Cluster{}
	for i := range clusters {
		byName[clusters[i].Name] = &clusters[i]
	}
	if only != nil {
		page.Policy = schedule.ForCluster(only, only.Spec.Backups)
	}
	for _, b := range schedule.NewestFirst(all) {
		switch c := byName[b.Spec.Cluster]; {
		case only == nil, b.BelongsTo(only):
			page.Rows = append(page.Rows, backupRow{&b, backupState(&b), c == nil || !b.BelongsTo(c)})
			page.Size += b.Status.Size
		case b.Spec.Cluster == only.Name:
			page.Earlier++
		}
	}
	return page
}

func backupState(b *v1.Backup) state {
	switch s := healthOf(b.Status.Conditions); {
	case b.DeletionTimestamp != nil:
		return state{Tone: busy, Label: "Deleting"}
	case s.Tone == good:
		return state{Tone: good, Label: s.Label}
	case s.Tone == bad:
		return state{bad, "Failed", s.Message}
	default:
		return state{busy, "Saving", s.Message}
	}
}

func (v *pageView) backUp() (err error) {
	b := &v1.Backup{Spec: v1.BackupSpec{Cluster: v.Cluster.Name}}
	b.Namespace, b.Name = v.Project, cmp.Or(v.Form.Get("name"), v.Cluster.Name+v.Now.UTC().Format("-20060102-150405"))
	if !isLabel(b.Name) {
		v.Form.setError("name", "Name must be at most 63 lower-case letters, digits and dashes, with no dash at either end.")
	} else if err = v.console.API.Create(v.ctx, b); err == nil {
		return v.redirect(v.ClusterPath("backups"))
	} else if apierrors.IsAlreadyExists(err) {
		v.Form.setError("name", "Name is taken: this project already has a backup "+b.Name+".")
	}
	return v.showBackups(v.addFormError(err, input{"metadata.name", "name", "Name"}))
}

func (v *pageView) backup(name string) (*v1.Backup, error) {
	b := &v1.Backup{}
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		if err := v.console.API.Get(v.ctx, v.key(name), b); !apierrors.IsNotFound(err) {
			return b, err
		}
	}
	return nil, refuse(http.StatusNotFound, "The project has no such backup. It may have been deleted.")
}

// restorable returns the backup that the restore form names, if it belongs to the cluster.
func (v *pageView) restorable() (*v1.Backup, error) {
	b, err := v.backup(v.Form.Get("backup"))
	if err == nil && !b.BelongsTo(v.Cluster) {
		err = refuse(http.StatusConflict,
			"Backup "+b.Name+" is of another cluster. To restore it as a new one, run: wetdock backup restore "+b.Name+" --as NAME")
	}
	return b, err
}

func (v *pageView) deleteBackupPage() error {
	b, err := v.backup(v.r.PathValue("backup"))
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "delete-backup", "Delete backup "+b.Name, b)
}

func (v *pageView) deleteBackup() error {
	b, err := v.backup(v.r.PathValue("backup"))
	if err != nil {
		return err
	}
	v.Form.confirm(b.Name)
	if !v.Form.Failed() {
		// The page may be older than the backup that now has the name.
		if types.UID(v.Form.Get("uid")) != b.UID {
			v.Form.Problem = "Another backup has this name now, so nothing was deleted. Confirm again to delete that one."
			v.Form.Del("confirm")
			return v.show(http.StatusConflict, "delete-backup", "Delete backup "+b.Name, b)
		}
		if err = v.console.API.Delete(v.ctx, b, client.Preconditions{UID: &b.UID}); err == nil {
			return v.redirect(v.ProjectPath("backups"))
		}
	}
	return v.show(v.addFormError(err), "delete-backup", "Delete backup "+b.Name, b)
}
