package project

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// ImageSpace is a project's quota and usage for loaded images.
type ImageSpace struct {
	project string
	quota   *resource.Quantity
	used    int64
}

// ImageSpaceOf adds up the archives of a project's clusters.
func ImageSpaceOf(p *v1.Project, clusters []v1.Cluster) ImageSpace {
	return ImageSpace{p.Name, p.Spec.Quota.ImageSpace, imageBytes(clusters)}
}

func imageBytes(clusters []v1.Cluster) (total int64) {
	for i := range clusters {
		total += sizeOf(clusters[i].Status.Images)
	}
	return total
}

func sizeOf(images []v1.Image) (total int64) {
	for _, image := range images {
		total += image.Size
	}
	return total
}

// UploadLimit returns the largest upload for a cluster that has these archives. It assumes that the upload
// replaces all of them, because the replaced ones are known only when it ends.
func (s ImageSpace) UploadLimit(has []v1.Image) int64 {
	if s.quota == nil {
		return math.MaxInt64
	}
	return max(s.quota.Value()-s.used, 0) + sizeOf(has)
}

// Allows reports whether a cluster's archives may change from before to after. imported lists the archives
// that remain once a node has imported the new one. A change that does not grow is always allowed. A
// project that is within its quota may exceed it until that import.
func (s ImageSpace) Allows(before, after, imported []v1.Image) bool {
	if s.quota == nil || sizeOf(after) <= sizeOf(before) {
		return true
	}
	return max(s.used, s.used+sizeOf(imported)-sizeOf(before)) <= s.quota.Value()
}

// Exceeded explains why an archive is refused.
func (s ImageSpace) Exceeded() string {
	return fmt.Sprintf("the archive does not fit the project's quota of %s for images, of which %d MiB are in use; "+
		"push it to a registry instead, delete a cluster that has loaded images, or have the operator run: wetdock project set %s --image-space SIZE",
		s.quota, (s.used+1<<20-1)>>20, s.project)
}
