package clusters

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/cluster/imageload"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

// maxImages limits the archives that one Cluster's status lists.
const maxImages = 512

// loadImage validates the whole archive before any node learns of it.
func (h *handlers) loadImage(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	ctx := r.Context()
	space, err := h.imageSpace(ctx, c.Namespace)
	if err != nil {
		return err
	}
	overQuota := httpapi.Errorf(http.StatusForbidden, "%s", space.Exceeded())
	body := http.MaxBytesReader(w, r.Body, images.MaxArchiveSize)
	archive := h.Images.Uploads.Limit(c.Namespace, body, space.UploadLimit(c.Status.Images), overQuota)
	defer archive.Close()
	var serial int64
	image, err := h.Images.Add(ctx, c.Status.ID, archive, func(image v1.Image) (err error) {
		var dropped []v1.Image
		serial, dropped, err = h.recordImage(ctx, c, image)
		if err != nil {
			return err
		}
		for _, old := range dropped {
			_ = h.Images.Delete(ctx, c.Status.ID, old.SHA256) // Garbage collection removes what is left.
		}
		return nil
	})
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return httpapi.Errorf(http.StatusRequestEntityTooLarge, "the archive is larger than %d GiB; push the image to a registry instead", images.MaxArchiveSize>>30)
	} else if _, invalid := errors.AsType[loadedimages.InvalidError](err); invalid {
		return httpapi.Errorf(http.StatusUnprocessableEntity, "%v", err)
	} else if reserved, ok := errors.AsType[*capacity.ReserveError](err); ok {
		return httpapi.Errorf(http.StatusInsufficientStorage, "%v", reserved)
	} else if errors.Is(err, overQuota) {
		return overQuota
	} else if err != nil {
		return err
	}
	image.Serial = serial
	return httpapi.Reply(w, image)
}

// imageSpace returns a project's image quota. A namespace that is not a project belongs to the operator, and has no limit.
func (h *handlers) imageSpace(ctx context.Context, name string) (project.ImageSpace, error) {
	var p v1.Project
	var clusters v1.ClusterList
	err := client.IgnoreNotFound(h.Management.APIReader.Get(ctx, client.ObjectKey{Name: name}, &p))
	if err == nil && p.Spec.Quota.ImageSpace != nil {
		err = h.Management.APIReader.List(ctx, &clusters, client.InNamespace(name))
	}
	return project.ImageSpaceOf(&p, clusters.Items), err
}

func (h *handlers) recordImage(ctx context.Context, c *v1.Cluster, image v1.Image) (serial int64, dropped []v1.Image, err error) {
	h.Images.CommitMu.Lock()
	defer h.Images.CommitMu.Unlock()
	space, err := h.imageSpace(ctx, c.Namespace)
	if err != nil {
		return 0, nil, err
	}
	image.Pending = true
	backoff := retry.DefaultBackoff
	backoff.Steps, backoff.Factor = 20, 1.3
	err = retry.RetryOnConflict(backoff, func() error {
		current := &v1.Cluster{}
		if err := h.Management.APIReader.Get(ctx, client.ObjectKeyFromObject(c), current); err != nil {
			return err
		}
		if current.UID != c.UID || current.DeletionTimestamp != nil {
			_ = h.Images.RemoveCluster(ctx, c.Status.ID)
			return httpapi.Errorf(http.StatusConflict, "cluster %s is being deleted", c.Name)
		}
		before := current.Status.Images
		image.Serial = nextSerial(before, image.Serial)
		current.Status.Images, dropped = withImage(before, image)
		if !space.Allows(before, current.Status.Images, afterImport(current.Status.Images)) {
			_ = h.Images.Delete(ctx, c.Status.ID, image.SHA256)
			return httpapi.Errorf(http.StatusForbidden, "%s", space.Exceeded())
		}
		if len(current.Status.Images) > maxImages {
			_ = h.Images.Delete(ctx, c.Status.ID, image.SHA256)
			return httpapi.Errorf(http.StatusConflict, "cluster %s holds %d archives, which is the limit; push images to a registry instead", c.Name, maxImages)
		}
		return h.Management.Status().Update(ctx, current)
	})
	return image.Serial, dropped, err
}

// nextSerial keeps serials increasing when two uploads overtake each other, or when the clock is set back.
func nextSerial(list []v1.Image, proposed int64) int64 {
	for _, image := range list {
		proposed = max(proposed, image.Serial+1)
	}
	return proposed
}

// withImage appends the archive, and drops those that it replaces. An archive that a node has already imported stays loaded.
func withImage(list []v1.Image, image v1.Image) (kept, dropped []v1.Image) {
	same := func(old v1.Image) bool { return old.SHA256 == image.SHA256 }
	if i := slices.IndexFunc(list, same); i >= 0 {
		image.Pending, image.Error = list[i].Pending, list[i].Error
	}
	return imageload.DropReplaced(append(slices.DeleteFunc(slices.Clone(list), same), image))
}

// afterImport returns what is left of a list once its last archive has replaced the earlier ones with the same image names.
func afterImport(list []v1.Image) []v1.Image {
	list = slices.Clone(list)
	list[len(list)-1].Pending, list[len(list)-1].Error = false, ""
	kept, _ := imageload.DropReplaced(list)
	return kept
}
