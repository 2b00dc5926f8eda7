// Package loadedimages stores the archives that wetdock image load uploads, as CLUSTER-ID/SHA256.tar.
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

// Remedy is the advice for when the archives' store is full.
const Remedy = "make room, or push the image to a registry instead"

// Archives are the loaded images of all clusters.
type Archives struct {
	Store   store.Volume
	Uploads Uploads
	// CommitMu is held from checking a project's quota until the new archive is in the cluster's status.
	CommitMu sync.Mutex

	home home.Home // empty unless Store is in the home

	mu      sync.Mutex
	loading map[string]int // by cluster id
}

// InHome returns Archives that are stored in a home.
func InHome(h home.Home) *Archives {
	return &Archives{Store: store.Directory{Dir: h.Images(), Own: true, Remedy: Remedy}, home: h}
}

// InvalidError means that an upload is not an image archive.
type InvalidError struct{ error }

func fileName(clusterID, digest string) string { return clusterID + "/" + digest + ".tar" }

// Add stores an archive if it is complete, and then calls commit. Leftovers ignores the archive until commit returns.
func (a *Archives) Add(ctx context.Context, clusterID string, archive io.Reader, commit func(v1.Image) error) (image v1.Image, err error) {
	a.addLoading(clusterID, 1)
	defer a.addLoading(clusterID, -1)
	upload, hash := fmt.Sprintf("%s/upload-%d", clusterID, rand.Uint32()), sha256.New() //nolint:gosec // The name only has to be unique.
	err = a.Store.Put(ctx, upload, func(w io.Writer) error {
		if a.home != "" {
			w = capacity.Writer(a.home, w)
		}
		from := &countingReader{from: io.TeeReader(archive, io.MultiWriter(w, hash))}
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
	if err := a.Store.Rename(ctx, upload, fileName(clusterID, image.SHA256)); err != nil {
		return image, errors.Join(err, a.Store.Delete(ctx, upload))
	}
	return image, commit(image)
}

func (a *Archives) addLoading(clusterID string, change int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loading == nil {
		a.loading = map[string]int{}
	}
	a.loading[clusterID] += change
	if a.loading[clusterID] == 0 {
		delete(a.loading, clusterID)
	}
}

// countingReader counts bytes and keeps returning its first error, so that an I/O failure is not blamed on the archive.
type countingReader struct {
	from io.Reader
	size int64
	err  error
}

func (m *countingReader) Read(p []byte) (n int, _ error) {
	if m.err == nil {
		n, m.err = m.from.Read(p)
		m.size += int64(n)
	}
	return n, m.err
}

// Open reads an archive.
func (a *Archives) Open(ctx context.Context, clusterID, digest string) (io.ReadCloser, int64, error) {
	return a.Store.Get(ctx, fileName(clusterID, digest))
}

// Delete deletes an archive.
func (a *Archives) Delete(ctx context.Context, clusterID, digest string) error {
	return a.Store.Delete(ctx, fileName(clusterID, digest))
}

// RemoveCluster deletes all of a cluster's archives.
func (a *Archives) RemoveCluster(ctx context.Context, clusterID string) error {
	names, err := a.Store.List(ctx)
	for _, name := range names {
		if strings.HasPrefix(name, clusterID+"/") {
			err = errors.Join(err, a.Store.Delete(ctx, name))
		}
	}
	return err
}

// Leftovers returns the names of the files that no cluster lists, for Store.Delete. clusters must not read from a cache.
func (a *Archives) Leftovers(ctx context.Context, clusters func(context.Context) ([]v1.Cluster, error)) ([]string, error) {
	names, err := a.Store.List(ctx)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	// Checking in this order ensures that a file in use is either still loading or already in its cluster's status.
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
			listed[fileName(all[i].Status.ID, image.SHA256)] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return listed[name] }), nil
}
