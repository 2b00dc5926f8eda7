// Package backup makes, keeps and reads the backups of clusters and of the management data.
//
// A Backup's fields never choose a store, a path or a key. Those are the operator's settings.
package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

const extension = ".backup"

// Keeper looks after one service's backups.
type Keeper struct {
	Records *management.Records
	Runner  plane.Runner
	Site    Site
	Clock   clock.PassiveClock
	// ServiceID is also the management API's plane's.
	ServiceID string
	// Started is when this run of the service began.
	Started time.Time
	// ServeCopy lends use an etcd on a copy of a cluster's database, for a control plane that does not answer.
	ServeCopy func(ctx context.Context, c *v1.Cluster, use func(context.Context, etcd.Client) error) error

	changing sync.Mutex // held from reading the settings until they are written
	copying  sync.Map   // the projects of which a backup is being made
	// changeSeen is when a change of the management data was first found in no backup. Only Routine uses it.
	changeSeen time.Time
	removed    removedObjects
	stalls     stalls
	// stopping is set in a down, which must not wait for a store that hangs.
	stopping bool
}

// file is where a store keeps a backup: PROJECT/NAME.ID.backup. The id keeps it apart from any other of that name.
type file struct{ project, name, id string }

func fileOf(b *v1.Backup) file {
	sum := sha256.Sum256([]byte(b.UID))
	return file{b.Namespace, b.Name, cmp.Or(b.Spec.ImportID, strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:10]))}
}

func (f file) String() string { return f.project + "/" + f.name + "." + f.id + extension }

func parseFile(path string) (f file, ok bool) {
	project, base, _ := strings.Cut(path, "/")
	base, ok = strings.CutSuffix(base, extension)
	dot := strings.LastIndex(base, ".")
	if !ok || dot < 0 {
		return f, false
	}
	f = file{project, base[:dot], base[dot+1:]}
	return f, randomid.Valid(f.id) && len(validation.IsDNS1123Label(f.project))+len(validation.IsDNS1123Subdomain(f.name)) == 0
}

// open reads a file's manifest, and returns its size as stored.
func (f file) open(ctx context.Context, from store.Store, keys []archive.Key) (*archive.Reader, int64, error) {
	content, size, err := from.Get(ctx, f.String())
	if err != nil {
		return nil, 0, err
	}
	r, err := archive.Open(content, keys)
	if err != nil {
		return nil, 0, err
	}
	if r.File != f.String() {
		r.Close()
		return nil, 0, errors.New("its file was renamed, or replaced by another backup's")
	}
	return r, size, nil
}

// Find returns a project's backup, or says why it cannot be restored.
func (k *Keeper) Find(ctx context.Context, project, name string) (*v1.Backup, error) {
	b := &v1.Backup{}
	missing := fmt.Errorf("there is no backup %.100q; see wetdock backup list", name)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, missing
	}
	switch err := k.Records.Fresh.Get(ctx, client.ObjectKey{Namespace: project, Name: name}, b); {
	case apierrors.IsNotFound(err):
		return nil, missing
	case err != nil:
		return nil, err
	case !schedule.Stored(b):
		return nil, fmt.Errorf("backup %s is not stored: %s", name, condition.Of(b.Status.Conditions, v1.ConditionReady).Message)
	}
	return b, nil
}

// Open starts to read a stored backup.
func (k *Keeper) Open(ctx context.Context, b *v1.Backup) (*archive.Reader, error) {
	s, err := k.read(ctx)
	if err != nil {
		return nil, err
	}
	from, err := k.store(ctx, s, b.Status.Store)
	if err != nil {
		return nil, Unreadable(b, err)
	}
	r, _, err := fileOf(b).open(ctx, from, s.keys)
	return r, Unreadable(b, err)
}

// Verify reads all of a backup.
func (k *Keeper) Verify(ctx context.Context, b *v1.Backup) (archive.Manifest, error) {
	r, err := k.Open(ctx, b)
	if err != nil {
		return archive.Manifest{}, err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return r.Manifest, Unreadable(b, err)
}

// Unreadable adds the backup's name and a remedy to a failure to read it.
func Unreadable(b *v1.Backup, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("backup %s cannot be read: %w", b.Name, withRemedy(fileOf(b), err))
}

func withRemedy(f file, err error) error {
	if _, ok := errors.AsType[*archive.KeyError](err); ok {
		return fmt.Errorf("%w; the operator adds it with wetdock backup key --add FILE", err)
	}
	if errors.Is(err, archive.ErrDamaged) || errors.Is(err, store.ErrMissing) {
		return fmt.Errorf("%w; put back a copy of %s, or use another backup", err, f)
	}
	return err
}
