// Package store keeps files in a folder, or in S3-compatible storage.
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

// ErrMissing is the answer of a store that works, and lacks the file.
var ErrMissing = errors.New("its file is missing from the store")

// Store holds files with names like FOLDER/FILE. Its errors say which store failed.
type Store interface {
	// Put stores all that write writes or, on any failure, nothing.
	Put(ctx context.Context, name string, write func(io.Writer) error) error
	Get(ctx context.Context, name string) (file io.ReadCloser, size int64, err error)
	// Delete also removes what a Put that was killed has left. It is harmless when repeated.
	Delete(ctx context.Context, name string) error
	List(ctx context.Context) ([]string, error)
}

// Volume is a Store on a file system, which can also rename a file within its folder.
type Volume interface {
	Store
	Rename(ctx context.Context, from, to string) error
}

// Open checks a store's description, and does not call it yet.
func Open(s userapi.BackupStore) (Store, error) {
	switch {
	case IsS3(s):
		return openS3(s)
	case !filepath.IsAbs(s.Location):
		return nil, fmt.Errorf("%.200q is no store; give a folder's absolute path on the service's host, or s3://BUCKET/PREFIX", s.Location)
	case s != userapi.BackupStore{Location: s.Location}:
		return nil, errors.New("a folder takes no endpoint, region, CA or credentials; leave them out")
	}
	return Folder{Dir: filepath.Clean(s.Location)}, nil
}

// IsS3 tells a bucket from a folder.
func IsS3(s userapi.BackupStore) bool {
	return strings.HasPrefix(strings.ToLower(s.Location), s3Scheme)
}

// ID names a store without telling where it is. New credentials leave it the same.
func ID(s userapi.BackupStore) string { return s.ID() }

// Try proves that a file can be written to a store, read from it, and deleted.
func Try(ctx context.Context, s Store) error {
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
		if file.Close(); err == nil && string(content) != name {
			err = errors.New("the store gave back something else than it was given")
		}
	}
	return errors.Join(err, s.Delete(ctx, name))
}
