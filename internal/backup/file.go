package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/randomid"
)

const extension = ".backup"

// file is a backup's path in a store: PROJECT/NAME.ID.backup. The id distinguishes backups that have had the same name.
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
