package health

import (
	"fmt"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/plane"
)

// OfReplicas puts the Runner's counts into the status, and returns the condition of a cluster that wants several replicas.
// Report it last, since everything else works while one replica is down.
func OfReplicas(status *v1.ClusterStatus, found plane.Report, controlPlane condition.Step) []condition.Step {
	const kind = v1.ConditionReplicasReady
	status.ReadyReplicas, status.Warnings = 0, found.Warnings
	if controlPlane.Done || controlPlane.Reason == v1.ReasonReplacing {
		status.Replicas, status.ReadyReplicas = int32(max(found.Members, 1)), int32(found.Serving)
	}
	want := status.Accepted.Replicas
	if want <= 1 {
		return nil
	}
	message := fmt.Sprintf("%d of %d replicas serve", status.ReadyReplicas, want)
	if status.ReadyReplicas >= want && found.Shortfall == "" {
		return []condition.Step{condition.Done(kind, v1.ReasonAllServe, message)}
	}
	return []condition.Step{condition.Pending(kind, v1.ReasonDegraded, strings.TrimSuffix(message+": "+found.Shortfall, ": "))}
}
