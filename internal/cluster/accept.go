package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
)

var acceptStep = crashpoint.Declare("create", "accept")

// accept saves a new spec as the one to run. If it is refused, the cluster stays as it was.
func (r *reconciliation) accept(ctx context.Context) (condition.Step, error) {
	c := r.cluster
	if c.Status.AcceptedGeneration == c.Generation && c.Status.Accepted != nil {
		return accepted(c), nil
	}
	// A download continues after this timeout, and a later reconciliation finds it done.
	soon, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	result, err := r.Validator.Check(soon, c, nil)
	err = cmp.Or(err, result.MissingSecret)
	unreachable := errors.Is(err, binaries.ErrUnreachable) && !errors.Is(err, binaries.ErrUnknownVersion)
	if validation.IsFetching(err) || unreachable || errors.Is(err, context.DeadlineExceeded) {
		return condition.Pending(v1.ConditionAccepted, v1.ReasonFetching, err.Error()), nil
	}
	if err != nil {
		return notAccepted(err), nil
	}

	r.accepting.Lock()
	defer r.accepting.Unlock()
	if err := r.Validator.CheckLimits(ctx, c); err != nil {
		return notAccepted(err), nil
	}
	save := func() error {
		c.Status.Version = result.Version
		c.Status.Network.PodRange, c.Status.Network.ServiceRange = result.Pods.String(), result.Services.String()
		c.Status.Accepted, c.Status.AcceptedGeneration = c.Spec.DeepCopy(), c.Generation
		return acceptStep.Run(func() error {
			return r.Report(ctx, accepted(c), condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonApplying, "applying the spec"))
		})
	}
	if c.Status.Network.NodeRange != "" || c.Spec.Nodes+c.Spec.JoinedNodes == 0 {
		err = save()
	} else {
		err = r.NodeRanges.Allocate(ctx, func(block netip.Prefix) error {
			c.Status.Network.NodeRange = block.String()
			return save()
		})
	}
	if _, full := errors.AsType[management.NoRoomError](err); full {
		return condition.Stalled(v1.ConditionAccepted, v1.ReasonNoRoom, err.Error()), nil
	}
	return accepted(c), err
}

func notAccepted(err error) condition.Step {
	if validation.IsTransient(err) {
		return condition.Pending(v1.ConditionAccepted, v1.ReasonWaiting, "the spec could not be checked yet: "+err.Error())
	}
	return condition.Stalled(v1.ConditionAccepted, v1.ReasonRefused, err.Error())
}

func accepted(c *v1.Cluster) condition.Step {
	message := "Kubernetes " + c.Status.Version
	if notice := binaries.UntestedNotice(c.Status.Version); notice != "" {
		message += "; " + notice
	}
	return condition.Done(v1.ConditionAccepted, v1.ReasonValid, message)
}
