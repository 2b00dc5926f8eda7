package endpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/images"
)

// maxImages bounds the archives that one cluster's record lists.
const maxImages = 512

func (s *Server) imagePath(c *v1.Cluster, digest string) string {
	return filepath.Join(s.Home.Images(), c.Status.ID, digest+".tar")
}

// loadImage checks an archive whole before any node hears of it.
func (s *Server) loadImage(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	dir := filepath.Dir(s.imagePath(c, ""))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "upload-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(f, hash), http.MaxBytesReader(w, r.Body, images.MaxArchiveSize))
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		err = refuse(http.StatusRequestEntityTooLarge, "the archive is larger than %d GiB; push the image to a registry instead", images.MaxArchiveSize>>30)
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("store the archive: %w", err)
	}
	image := v1.Image{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size, Serial: time.Now().UnixMilli()}
	if image.Names, err = images.Inspect(f.Name()); err != nil {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	if err := os.Rename(f.Name(), s.imagePath(c, image.SHA256)); err != nil {
		return err
	}
	dropped, err := s.recordImage(r.Context(), c, image)
	if err != nil {
		return err
	}
	for _, old := range dropped {
		os.Remove(s.imagePath(c, old.SHA256))
	}
	return reply(w, image)
}

func (s *Server) recordImage(ctx context.Context, c *v1.Cluster, image v1.Image) (dropped []v1.Image, err error) {
	often := retry.DefaultBackoff
	often.Steps, often.Factor = 20, 1.3
	err = retry.RetryOnConflict(often, func() error {
		now := &v1.Cluster{}
		if err := s.Records.Fresh.Get(ctx, client.ObjectKeyFromObject(c), now); err != nil {
			return err
		}
		if now.UID != c.UID || now.DeletionTimestamp != nil {
			os.RemoveAll(filepath.Dir(s.imagePath(c, "")))
			return refuse(http.StatusConflict, "cluster %s is being deleted", c.Name)
		}
		if now.Status.Images, dropped = withImage(now.Status.Images, image); len(now.Status.Images) > maxImages {
			os.Remove(s.imagePath(c, image.SHA256))
			return refuse(http.StatusConflict, "cluster %s holds %d archives, which is the limit; push images to a registry instead", c.Name, maxImages)
		}
		return s.Records.Status().Update(ctx, now)
	})
	return dropped, err
}

// withImage puts the archive last, and drops those whose every name a later one holds.
func withImage(list []v1.Image, image v1.Image) (kept, dropped []v1.Image) {
	kept = []v1.Image{image}
	names := slices.Clone(image.Names)
	for _, old := range slices.Backward(list) {
		switch {
		case old.SHA256 == image.SHA256:
		case slices.ContainsFunc(old.Names, func(name string) bool { return !slices.Contains(names, name) }):
			kept, names = append(kept, old), append(names, old.Names...)
		default:
			dropped = append(dropped, old)
		}
	}
	slices.Reverse(kept)
	return kept, dropped
}

func (s *Server) image(w http.ResponseWriter, r *http.Request, who caller) error {
	digest := r.PathValue("sha256")
	if !slices.ContainsFunc(who.cluster.Status.Images, func(i v1.Image) bool { return i.SHA256 == digest }) {
		return refuse(http.StatusNotFound, "the cluster has no such archive")
	}
	http.ServeFile(w, r, s.imagePath(who.cluster, digest))
	return nil
}
