package staging

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// database reads a plane's own etcd file as a snapshot, which is that file followed by its SHA-256.
type database struct {
	file    *os.File
	opened  fs.FileInfo
	sum     hash.Hash
	trailer io.Reader
}

// openDatabase follows no link out of the data directory, which the plane can write to.
func (d Data) openDatabase() (*database, error) {
	root, err := os.OpenRoot(filepath.Dir(d.live))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(filepath.Join(filepath.Base(d.live), etcd.DatabaseFile), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("etcd's database: %w", err)
	}
	info, err := file.Stat()
	if err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		err = errors.New("etcd's database is empty, or is not a file")
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &database{file: file, opened: info, sum: sha256.New()}, nil
}

func (db *database) Read(p []byte) (int, error) {
	if db.trailer != nil {
		return db.trailer.Read(p)
	}
	n, err := db.file.Read(p)
	db.sum.Write(p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	// A copy that spans a write may mix two states.
	if now, err := db.file.Stat(); err != nil || !now.ModTime().Equal(db.opened.ModTime()) {
		return n, errors.New("etcd wrote to its database while that was copied")
	}
	db.trailer = bytes.NewReader(db.sum.Sum(nil))
	return n, nil
}

func (db *database) Close() error { return db.file.Close() }
