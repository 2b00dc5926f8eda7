package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"strings"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

var acceptStep = crashpoint.Declare("create", "accept")

// accept saves a new spec as the one to run. If it is refused, the cluster stays as it was.
func (r *reconciliation) accept(ctx context.Context) (condition.Step, error) {
	c := r.cluster
	if c.Status.AcceptedGeneration == c.Generation {
		if saved := condition.Of(c.Status.Conditions, v1.ConditionAccepted); saved.Done {
			if !strings.HasPrefix(saved.Message+";", "Kubernetes "+c.Status.Version+";") {
				saved.Message = "Kubernetes " + c.Status.Version // It has been upgraded since.
			}
			return saved, nil
		}
	}
	// A download continues after this timeout, and a later reconciliation finds it done.
	soon, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	result, err := r.Validator.Check(soon, c, nil)
	err = cmp.Or(err, result.MissingSecret)
	unreachable := errors.Is(err, binaries.ErrUnreachable) && !errors.Is(err, binaries.ErrUnknownVersion)
	if validation.IsFetching(err) || unreachable || errors.Is(err, context.DeadlineExceeded) {
		return condition.Pending(v1.ConditionAccepted, "Fetching", err.Error()), nil
	}
	if err != nil {
		return condition.Stalled(v1.ConditionAccepted, "Refused", err.Error()), nil
	}

	r.accepting.Lock()
	defer r.accepting.Unlock()
	if err := r.Validator.CheckLimits(ctx, c); err != nil {
		return condition.Stalled(v1.ConditionAccepted, "Refused", err.Error()), nil
	}
	if c.Status.Network.NodeRange == "" {
		var all v1.ClusterList
		if err := r.Management.APIReader.List(ctx, &all); err != nil {
			return condition.Step{}, err
		}
		nodes, err := ipam.NextBlock(r.Network, nodeRanges(all.Items))
		if err != nil {
			return condition.Stalled(v1.ConditionAccepted, "NoRoom", err.Error()), nil
		}
		c.Status.Network = v1.Ranges{NodeRange: nodes.String(), PodRange: result.Pods.String(), ServiceRange: result.Services.String()}
	}
	c.Status.Version = result.Version
	c.Status.Accepted, c.Status.AcceptedGeneration = c.Spec.DeepCopy(), c.Generation
	message := "Kubernetes " + result.Version
	if result.Notice != "" {
		message += "; " + result.Notice
	}
	step := condition.Done(v1.ConditionAccepted, "Valid", message)
	return step, acceptStep.Run(func() error {
		return r.Report(ctx, step, condition.Pending(v1.ConditionControlPlaneReady, "Applying", "applying the spec"))
	})
}

func nodeRanges(clusters []v1.Cluster) (used []netip.Prefix) {
	for i := range clusters {
		if ranges, err := management.RangesOf(&clusters[i]); err == nil {
			used = append(used, ranges.Nodes)
		}
	}
	return used
}
