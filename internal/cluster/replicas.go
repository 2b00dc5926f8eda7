package cluster

import (
	"errors"
	"fmt"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/plane"
)

// checkReplicas refuses what the Runner cannot do.
func checkReplicas(c *v1.Cluster, most int32) error {
	switch want, had := max(c.Spec.Replicas, 1), c.Status.Accepted; {
	case want > max(most, 1):
		return errors.New("this service runs on one host, where more replicas would all fail together; ask for 1, or use a service that runs on Kubernetes")
	case had != nil && want < had.Replicas:
		return fmt.Errorf("a control plane cannot shrink; keep %d, or restore a backup into a new cluster with %d", had.Replicas, want)
	}
	return nil
}

// noteReplicas puts the Runner's counts into the status, and returns the step of a cluster that wants several.
// It comes last, since all else works with a member down.
func noteReplicas(status *v1.ClusterStatus, found plane.Report, controlPlane condition.Step) []condition.Step {
	const kind = v1.ConditionReplicasReady
	status.ReadyReplicas, status.Warnings = 0, found.Warnings
	if controlPlane.Done || controlPlane.Reason == "Replacing" {
		status.Replicas, status.ReadyReplicas = int32(max(found.Members, 1)), int32(found.Serving)
	}
	want := status.Accepted.Replicas
	if want <= 1 {
		return nil
	}
	message := fmt.Sprintf("%d of %d replicas serve", status.ReadyReplicas, want)
	if status.ReadyReplicas >= want && found.Shortfall == "" {
		return []condition.Step{condition.Done(kind, "AllServe", message)}
	}
	return []condition.Step{condition.Pending(kind, v1.ReasonDegraded, strings.TrimSuffix(message+": "+found.Shortfall, ": "))}
}
