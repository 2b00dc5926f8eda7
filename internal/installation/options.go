package installation

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Options are the flags of serve that only an installation has. An empty value means the default.
type Options struct {
	// Kubeconfig selects the host cluster, unless InCluster is set.
	Kubeconfig string
	InCluster  bool

	Image, PullPolicy, PullSecret string
	StorageClass, VolumeSize      string
	ReplaceAfter                  time.Duration
}

// Enabled reports whether the service runs as an installation.
func (o Options) Enabled() bool { return o.Kubeconfig != "" || o.InCluster }

// Check returns an error that names the invalid flag, if there is one.
func (o Options) Check() error {
	size, err := resource.ParseQuantity(o.VolumeSize)
	switch {
	case !o.Enabled() && o != Options{}:
		return errors.New("the flags for images, volumes and replicas are for control planes that run as pods; add --management-kubeconfig, or leave them out")
	case o.Kubeconfig != "" && o.InCluster:
		return errors.New("--management-kubeconfig and --in-cluster each name a cluster; give one of them")
	case !slices.Contains([]string{"", "Always", "IfNotPresent", "Never"}, o.PullPolicy):
		return fmt.Errorf("--image-pull-policy %q is none of Always, IfNotPresent and Never", o.PullPolicy)
	case o.VolumeSize != "" && (err != nil || size.Value() < 1<<30):
		return fmt.Errorf("--volume-size %q is not a size of 1Gi or more; write it like 8Gi", o.VolumeSize)
	case o.ReplaceAfter < 0:
		return errors.New("--replace-after cannot be negative; write it like 5m")
	}
	return nil
}

// ServiceOutsideEnv is set in the edges' pods if the service runs outside the host cluster.
const ServiceOutsideEnv = "WETDOCK_SERVICE_OUTSIDE"
