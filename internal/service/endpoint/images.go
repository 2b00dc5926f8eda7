package endpoint

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/plane/capacity"
)

// maxImages bounds the archives that one cluster's record lists.
const maxImages = 512

// loadImage checks an archive whole before any node hears of it.
func (s *Server) loadImage(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	ctx := r.Context()
	space, err := s.imageSpace(ctx, c.Namespace)
	if err != nil {
		return err
	}
	overQuota := refuse(http.StatusForbidden, "%s", space.Exceeded())
	archive := s.Images.Uploads.Limit(c.Namespace, http.MaxBytesReader(w, r.Body, images.MaxArchiveSize), space.UploadLimit(c.Status.Images), overQuota)
	defer archive.Close()
	var serial int64
	image, err := s.Images.Add(ctx, c.Status.ID, archive, func(image v1.Image) (err error) {
		var dropped []v1.Image
		serial, dropped, err = s.recordImage(ctx, c, image)
		if err != nil {
			return err
		}
		for _, old := range dropped {
			_ = s.Images.Drop(ctx, c.Status.ID, old.SHA256) // What stays is left to gc.
		}
		return nil
	})
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return refuse(http.StatusRequestEntityTooLarge, "the archive is larger than %d GiB; push the image to a registry instead", images.MaxArchiveSize>>30)
	} else if _, invalid := errors.AsType[loadedimages.InvalidError](err); invalid {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	} else if reserved, ok := errors.AsType[*capacity.ReserveError](err); ok {
		return refuse(http.StatusInsufficientStorage, "%v", reserved)
	} else if errors.Is(err, overQuota) {
		return overQuota
	} else if err != nil {
		return err
	}
	image.Serial = serial
	return reply(w, image)
}

// imageSpace has no limit for a namespace that is no project, which is the operator's own.
func (s *Server) imageSpace(ctx context.Context, name string) (project.ImageSpace, error) {
	var p v1.Project
	var clusters v1.ClusterList
	err := client.IgnoreNotFound(s.Records.Fresh.Get(ctx, client.ObjectKey{Name: name}, &p))
	if err == nil && p.Spec.Quota.ImageSpace != nil {
		err = s.Records.Fresh.List(ctx, &clusters, client.InNamespace(name))
	}
	return project.ImageSpaceOf(&p, clusters.Items), err
}

func (s *Server) recordImage(ctx context.Context, c *v1.Cluster, image v1.Image) (serial int64, dropped []v1.Image, err error) {
	s.Images.Recording.Lock()
	defer s.Images.Recording.Unlock()
	space, err := s.imageSpace(ctx, c.Namespace)
	if err != nil {
		return 0, nil, err
	}
	image.Pending = true
	often := retry.DefaultBackoff
	often.Steps, often.Factor = 20, 1.3
	err = retry.RetryOnConflict(often, func() error {
		now := &v1.Cluster{}
		if err := s.Records.Fresh.Get(ctx, client.ObjectKeyFromObject(c), now); err != nil {
			return err
		}
		if now.UID != c.UID || now.DeletionTimestamp != nil {
			_ = s.Images.RemoveCluster(ctx, c.Status.ID)
			return refuse(http.StatusConflict, "cluster %s is being deleted", c.Name)
		}
		before := now.Status.Images
		image.Serial = nextSerial(before, image.Serial)
		now.Status.Images, dropped = withImage(before, image)
		if !space.Allows(before, now.Status.Images, onceImported(now.Status.Images)) {
			_ = s.Images.Drop(ctx, c.Status.ID, image.SHA256)
			return refuse(http.StatusForbidden, "%s", space.Exceeded())
		}
		if len(now.Status.Images) > maxImages {
			_ = s.Images.Drop(ctx, c.Status.ID, image.SHA256)
			return refuse(http.StatusConflict, "cluster %s holds %d archives, which is the limit; push images to a registry instead", c.Name, maxImages)
		}
		return s.Records.Status().Update(ctx, now)
	})
	return image.Serial, dropped, err
}

// nextSerial keeps serials growing when two loads overtake each other, or the clock is set back.
func nextSerial(list []v1.Image, proposed int64) int64 {
	for _, image := range list {
		proposed = max(proposed, image.Serial+1)
	}
	return proposed
}

// withImage puts the archive last, and drops those that it replaces. One that a node has imported before stays loaded.
func withImage(list []v1.Image, image v1.Image) (kept, dropped []v1.Image) {
	same := func(old v1.Image) bool { return old.SHA256 == image.SHA256 }
	if i := slices.IndexFunc(list, same); i >= 0 {
		image.Pending, image.Error = list[i].Pending, list[i].Error
	}
	return cluster.DropReplacedImages(append(slices.DeleteFunc(slices.Clone(list), same), image))
}

// onceImported is what is left of a list when its last archive has replaced the earlier ones of its names.
func onceImported(list []v1.Image) []v1.Image {
	list = slices.Clone(list)
	list[len(list)-1].Pending, list[len(list)-1].Error = false, ""
	kept, _ := cluster.DropReplacedImages(list)
	return kept
}

func (s *Server) image(w http.ResponseWriter, r *http.Request, who caller) error {
	digest := r.PathValue("sha256")
	if !slices.ContainsFunc(who.cluster.Status.Images, func(i v1.Image) bool { return i.SHA256 == digest }) {
		return refuse(http.StatusNotFound, "the cluster has no such archive")
	}
	archive, size, err := s.Images.Open(r.Context(), who.cluster.Status.ID, digest)
	if errors.Is(err, store.ErrMissing) {
		return refuse(http.StatusGone, "%v; load it again", err)
	} else if err != nil {
		return refuse(http.StatusServiceUnavailable, "%v", err)
	}
	defer archive.Close()
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, archive) // The length tells the agent of a failure.
	return nil
}
