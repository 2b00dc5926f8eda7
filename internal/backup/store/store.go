// Package store stores files in a directory or in S3-compatible storage.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ErrMissing means that the store works, but does not have the file.
var ErrMissing = errors.New("its file is missing from the store")

// Store holds files with names like DIR/FILE. Its errors say which store failed.
type Store interface {
	// Put stores everything that write writes or, on any failure, nothing.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	Get(ctx context.Context, name string) (file io.ReadCloser, size int64, err error)
	// Delete also removes what an interrupted Put left behind. It is safe to repeat.
	Delete(ctx context.Context, name string) error
	List(ctx context.Context) ([]string, error)
}

// Volume is a Store on a file system, which can also rename a file within its directory.
type Volume interface {
	Store
	Rename(ctx context.Context, from, to string) error
}

// Open validates a store's settings, without contacting the store.
func Open(s userapi.BackupStore) (Store, error) {
	switch {
	case IsS3(s):
		return openS3(s)
	case !filepath.IsAbs(s.Location):
		return nil, fmt.Errorf("%.200q is not a store; give a directory's absolute path on the service's host, or s3://BUCKET/PREFIX", s.Location)
	case s != userapi.BackupStore{Location: s.Location}:
		return nil, errors.New("a directory takes no endpoint, region, CA or credentials; leave them out")
	}
	return Directory{Dir: filepath.Clean(s.Location)}, nil
}

// IsS3 reports whether the store is a bucket rather than a directory.
func IsS3(s userapi.BackupStore) bool {
	return strings.HasPrefix(strings.ToLower(s.Location), s3Scheme)
}

// ID identifies a store without revealing its location. New credentials do not change it.
func ID(s userapi.BackupStore) string { return s.ID() }

// Probe checks that a file can be written to a store, read back, and deleted.
func Probe(ctx context.Context, s Store) error {
	name := "wetdock-trial/" + randomid.New()
	err := s.Put(ctx, name, func(w io.Writer) error {
		_, err := io.WriteString(w, name)
		return err
	})
	if err != nil {
		return err
	}
	file, _, err := s.Get(ctx, name)
	if err == nil {
		var content []byte
		content, err = io.ReadAll(io.LimitReader(file, 1<<10))
		file.Close()
		if err == nil && string(content) != name {
			err = errors.New("the store returned different data than was written")
		}
	}
	return errors.Join(err, s.Delete(ctx, name))
}
