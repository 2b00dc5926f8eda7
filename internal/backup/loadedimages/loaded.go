// Package loadedimages keeps the archives that image load brings, as CLUSTER-ID/SHA256.tar in a store.
package loadedimages

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/plane/capacity"
)

// Remedy is what to do about a full store of archives.
const Remedy = "make room, or push the image to a registry instead"

// Archives are the loaded images of all clusters.
type Archives struct {
	Store   store.Volume
	Uploads Uploads
	// Recording is held from checking a project's quota until its new archive is recorded.
	Recording sync.Mutex

	home home.Home // empty unless Store is there

	mu      sync.Mutex
	loading map[string]int // by cluster id
}

// InHome keeps them in a home.
func InHome(h home.Home) *Archives {
	return &Archives{Store: store.Folder{Dir: h.Images(), Own: true, Remedy: Remedy}, home: h}
}

// InvalidError is the answer for what is no archive of images.
type InvalidError struct{ error }

func name(clusterID, digest string) string { return clusterID + "/" + digest + ".tar" }

// Add stores an archive if it is whole, and then calls record. Until that returns, it is no leftover.
func (a *Archives) Add(ctx context.Context, clusterID string, archive io.Reader, record func(v1.Image) error) (image v1.Image, err error) {
	a.count(clusterID, 1)
	defer a.count(clusterID, -1)
	upload, hash := fmt.Sprintf("%s/upload-%d", clusterID, rand.Uint32()), sha256.New() //nolint:gosec // It need only differ.
	err = a.Store.Put(ctx, upload, func(w io.Writer) error {
		if a.home != "" {
			w = capacity.Writer(a.home, w)
		}
		from := &meter{from: io.TeeReader(archive, io.MultiWriter(w, hash))}
		names, invalid := images.Inspect(from)
		if _, err := io.Copy(io.Discard, from); err != nil {
			return fmt.Errorf("store the archive: %w", err)
		} else if invalid != nil {
			return InvalidError{invalid}
		}
		image = v1.Image{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: from.size, Names: names, Serial: time.Now().UnixMilli()}
		return nil
	})
	if err != nil {
		return image, err
	}
	if err := a.Store.Rename(ctx, upload, name(clusterID, image.SHA256)); err != nil {
		return image, errors.Join(err, a.Store.Delete(ctx, upload))
	}
	return image, record(image)
}

func (a *Archives) count(clusterID string, change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loading == nil {
		a.loading = map[string]int{}
	}
	if a.loading[clusterID] += change; a.loading[clusterID] == 0 {
		delete(a.loading, clusterID)
	}
}

// meter counts, and repeats its first failure, which must not be blamed on the archive.
type meter struct {
	from io.Reader
	size int64
	err  error
}

func (m *meter) Read(p []byte) (n int, _ error) {
	if m.err == nil {
		n, m.err = m.from.Read(p)
		m.size += int64(n)
	}
	return n, m.err
}

// Open reads an archive.
func (a *Archives) Open(ctx context.Context, clusterID, digest string) (io.ReadCloser, int64, error) {
	return a.Store.Get(ctx, name(clusterID, digest))
}

// Drop deletes an archive.
func (a *Archives) Drop(ctx context.Context, clusterID, digest string) error {
	return a.Store.Delete(ctx, name(clusterID, digest))
}

// RemoveCluster deletes all that a cluster has loaded.
func (a *Archives) RemoveCluster(ctx context.Context, clusterID string) error {
	names, err := a.Store.List(ctx)
	for _, name := range names {
		if strings.HasPrefix(name, clusterID+"/") {
			err = errors.Join(err, a.Store.Delete(ctx, name))
		}
	}
	return err
}

// Leftovers names the files that no cluster lists, for Store.Delete. clusters must not answer from a cache.
func (a *Archives) Leftovers(ctx context.Context, clusters func(context.Context) ([]v1.Cluster, error)) ([]string, error) {
	names, err := a.Store.List(ctx)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	// In this order, a file is either still being loaded or already on record.
	a.mu.Lock()
	names = slices.DeleteFunc(names, func(name string) bool {
		clusterID, _, _ := strings.Cut(name, "/")
		return a.loading[clusterID] > 0
	})
	a.mu.Unlock()
	all, err := clusters(ctx)
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for i := range all {
		for _, image := range all[i].Status.Images {
			listed[name(all[i].Status.ID, image.SHA256)] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return listed[name] }), nil
}
