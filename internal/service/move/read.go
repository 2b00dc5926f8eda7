//go:build linux

// Package move copies the objects in a backup of the management data to an installation.
package move

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
	"github.com/wetdock/wetdock/internal/plane/staging"
)

// Read returns the movable objects in a backup of the management data. For a single host's backup, it runs a temporary etcd.
func Read(ctx context.Context, file *archive.Reader, keys plane.Keys, scheme *runtime.Scheme) (all []client.Object, err error) {
	if backup.IsExport(file.Manifest) {
		return backup.ReadExport(file, scheme)
	}
	dir, err := os.MkdirTemp("", "wetdock-move-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	artifactSource, err := artifacts.Open(home.Home(dir), binaries.Cache{Dir: binaries.DefaultDir()})
	if err != nil {
		return nil, err
	}
	defer artifactSource.Close()
	planeBinaries, err := artifactSource.Plane(ctx, file.Version, nil)
	if err != nil {
		return nil, err
	}
	snapshot := plane.Snapshot{
		Reader: file, Size: file.Size, Bump: 1, Binaries: planeBinaries,
		Adapt: func(ctx context.Context, store etcd.Client) error {
			all, err = objectsIn(ctx, store, keys, scheme)
			return err
		},
	}
	err = staging.In(dir, filepath.Join(dir, "data")).Stage(ctx, snapshot, staging.Options{BinariesDir: artifactSource.Store.Dir})
	return all, err
}

func objectsIn(ctx context.Context, store etcd.Client, keys plane.Keys, scheme *runtime.Scheme) (all []client.Object, err error) {
	for _, kind := range backup.ManagementKinds {
		for v, err := range store.Range(ctx, "/registry/"+v1.GroupVersion.Group+"/"+strings.ToLower(kind)+"s/") {
			if err != nil {
				return nil, err
			}
			o, err := scheme.New(v1.GroupVersion.WithKind(kind))
			if err == nil {
				err = json.Unmarshal(v.Data, o)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", v.Key, err)
			}
			all = append(all, o.(client.Object))
		}
	}
	err = cmp.Or(
		etcdobjects.ReadAll(ctx, store, "/registry/namespaces/", nil, func(o *corev1.Namespace) { all = append(all, o) }),
		etcdobjects.ReadAll(ctx, store, "/registry/rolebindings/", nil, func(o *rbacv1.RoleBinding) { all = append(all, o) }),
		etcdobjects.ReadAll(ctx, store, "/registry/secrets/", keys.Encryption, func(o *corev1.Secret) { all = append(all, o) }))
	return all, err
}
