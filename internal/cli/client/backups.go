package client

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Backups lists the project's backups.
func (c *Client) Backups(ctx context.Context) ([]v1.Backup, error) {
	var list v1.BackupList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list, kube.InNamespace(c.Project)) })
	return list.Items, err
}

// Backup returns a backup, or a *NotFoundError.
func (c *Client) Backup(ctx context.Context, name string) (*v1.Backup, error) {
	all, err := c.Backups(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for i := range all {
		if all[i].Name == name {
			return &all[i], nil
		}
		names = append(names, all[i].Name)
	}
	return nil, notFound(fmt.Sprintf("there is no backup %.100q in project %s", name, c.Project), names)
}

// CreateBackup requests a backup. It returns nil if the name is taken.
func (c *Client) CreateBackup(ctx context.Context, name, cluster string) (*v1.Backup, error) {
	b := &v1.Backup{ObjectMeta: metav1.ObjectMeta{Namespace: c.Project, Name: name}, Spec: v1.BackupSpec{Cluster: cluster}}
	err := c.call(ctx, func(ctx context.Context) error { return c.api.Create(ctx, b, strict) })
	if apierrors.IsAlreadyExists(err) {
		return nil, nil
	}
	return b, err
}

// WatchBackup is WatchCluster for a backup.
func (c *Client) WatchBackup(ctx context.Context, b *v1.Backup, w Watcher[*v1.Backup]) error {
	return watchObject(ctx, c, &v1.BackupList{}, b, w)
}

// VerifyBackup asks the service to read and check a whole backup.
func (c *Client) VerifyBackup(ctx context.Context, name string) error {
	return c.callWithoutTimeout(ctx, userapi.RouteVerifyBackup, &struct{}{}, c.Project, name)
}

// ImportBackups asks the service to create objects for the backups that exist only in its store.
func (c *Client) ImportBackups(ctx context.Context) (imported userapi.Imported, err error) {
	err = c.callWithoutTimeout(ctx, userapi.RouteImportBackups, &imported)
	return imported, err
}

// BackupSettings applies a change, if there is one, and returns the settings.
func (c *Client) BackupSettings(ctx context.Context, change *userapi.BackupChange) (settings userapi.BackupSettings, err error) {
	if change == nil {
		err = c.callEndpoint(ctx, userapi.RouteBackupSettings, nil, &settings)
	} else {
		err = c.callEndpoint(ctx, userapi.RouteChangeBackups, change, &settings)
	}
	return settings, err
}

// BackupKeys returns the content of the key file that the operator must keep.
func (c *Client) BackupKeys(ctx context.Context) (string, error) {
	var keys userapi.BackupKeys
	err := c.callEndpoint(ctx, userapi.RouteBackupKeys, nil, &keys)
	return keys.File, err
}

// callWithoutTimeout calls a route whose duration depends on the backup store, so callTimeout does not apply.
func (c *Client) callWithoutTimeout(ctx context.Context, route string, result any, args ...string) error {
	body, err := c.open(ctx, route, nil, nil, args...)
	if err != nil {
		return err
	}
	defer body.Close()
	return c.explain(ctx, json.NewDecoder(body).Decode(result))
}
