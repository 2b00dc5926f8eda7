//go:build linux

package console

import (
	"cmp"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
)

type backupRow struct {
	*v1.Backup
	State state
	// Orphan tells that its cluster is gone.
	Orphan bool
}

type backupsPage struct {
	Rows  []backupRow
	Pager pager
	Size  int64
}

func (v *visit) backups() error { return v.showBackups(http.StatusOK) }

// showBackups lists those of the cluster or, without one, of the project.
func (v *visit) showBackups(status int) error {
	var list v1.BackupList
	if err := v.console.API.List(v.ctx, &list, client.InNamespace(v.Project)); err != nil {
		return err
	}
	clusters, err := v.allClusters()
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	for i := range clusters {
		exists[clusters[i].Name] = true
	}
	var page backupsPage
	for i := range list.Items {
		if b := &list.Items[i]; v.Cluster == nil || b.Spec.Cluster == v.Cluster.Name {
			page.Rows, page.Size = append(page.Rows, backupRow{b, backupState(b), !exists[b.Spec.Cluster]}), page.Size+b.Status.Size
		}
	}
	slices.SortFunc(page.Rows, func(a, b backupRow) int {
		return cmp.Or(b.Time().Compare(a.Time()), cmp.Compare(a.Name, b.Name))
	})
	page.Rows, page.Pager = paginate(page.Rows, form{Values: v.r.URL.Query()})
	return v.show(status, "backups", "Backups", page)
}

func backupState(b *v1.Backup) state {
	switch s := healthOf(b.Status.Conditions); {
	case b.DeletionTimestamp != nil:
		return state{Tone: busy, Word: "Deleting"}
	case s.Tone == good:
		return state{Tone: good, Word: s.Word}
	case s.Tone == bad:
		return state{bad, "Failed", s.Message}
	default:
		return state{busy, "Saving", s.Message}
	}
}

func (v *visit) backUp() (err error) {
	b := &v1.Backup{Spec: v1.BackupSpec{Cluster: v.Cluster.Name}}
	b.Namespace, b.Name = v.Project, cmp.Or(v.Form.Get("name"), v.Cluster.Name+v.Now.UTC().Format("-20060102-150405"))
	if !isLabel(b.Name) {
		v.Form.wrong("name", "Name must be at most 63 lower-case letters, digits and dashes, with no dash at either end.")
	} else if err = v.console.API.Create(v.ctx, b); err == nil {
		return v.redirect(v.Here("backups"))
	} else if apierrors.IsAlreadyExists(err) {
		v.Form.wrong("name", "Name is taken: this project already has a backup "+b.Name+".")
	}
	return v.showBackups(v.blame(err, input{"metadata.name", "name", "Name"}))
}

func (v *visit) backup() (*v1.Backup, error) {
	b, name := &v1.Backup{}, v.r.PathValue("backup")
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		if err := v.console.API.Get(v.ctx, v.key(name), b); !apierrors.IsNotFound(err) {
			return b, err
		}
	}
	return nil, refuse(http.StatusNotFound, "The project has no such backup. It may have been deleted.")
}

func (v *visit) discardPage() error {
	b, err := v.backup()
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "discard", "Delete backup "+b.Name, b)
}

func (v *visit) discard() error {
	b, err := v.backup()
	if err != nil {
		return err
	}
	if v.Form.confirm(b.Name); !v.Form.Failed() {
		if err = v.console.API.Delete(v.ctx, b, client.Preconditions{UID: &b.UID}); err == nil {
			return v.redirect(v.At("backups"))
		}
	}
	return v.show(v.blame(err), "discard", "Delete backup "+b.Name, b)
}
