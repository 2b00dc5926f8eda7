package machine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// probeTimeout is generous, so that a busy host raises no false alarm.
const probeTimeout = 5 * time.Second

var addNodeStep = crashpoint.Declare("machine", "node")

// observe asks the gateway and the cluster about the machine, and keeps its Node up to date.
func (r *reconciliation) observe(ctx context.Context, observed *observation) {
	ctx, cancel := context.WithTimeout(ctx, 3*probeTimeout)
	defer cancel()
	m := r.machine
	soon, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if status, err := r.inside.Gateway.Status(soon); err == nil {
		observed.Tunnel = new(status.Machines[m.Spec.ID])
	}
	if m.Status.AdmittedAt == nil {
		return
	}
	observed.Node, observed.NodeErr = r.ensureNode(ctx, *observed)
	if observed.NodeErr != nil || observed.Tunnel == nil {
		return
	}
	if !reported(observed.Node) {
		observed.KubeletErr = errors.New("it has not reported yet")
		return
	}
	if err := r.publishTunnel(ctx, observed.Node, tunnelCondition(observed.Tunnel)); err != nil {
		slog.Warn("cannot write a node's tunnel condition", "machine", m.Name, "error", err)
	}
	if observed.Tunnel.Connected {
		// This is exec's path: API server, gateway, tunnel, and the kubelet's verified certificate.
		observed.KubeletErr = r.inside.Probe(ctx, "/api/v1/nodes/"+m.Spec.NodeName+"/proxy/healthz/ping", probeTimeout)
	}
}

// ensureNode creates the Node itself, so that it has its labels, taints and pod range from the start.
func (r *reconciliation) ensureNode(ctx context.Context, observed observation) (*corev1.Node, error) {
	m := r.machine
	have := &corev1.Node{}
	err := r.inside.Get(ctx, client.ObjectKey{Name: m.Spec.NodeName}, have)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if id := have.Annotations[v1.MachineAnnotation]; id != "" && id != m.Spec.ID {
		return nil, errors.New("waiting for the Node of an earlier machine to go")
	}
	want := desiredNode(have, m.Spec, r.cluster.Status.Accepted, r.Clock.Now())
	taintForImages(want, observed)
	switch {
	case apierrors.IsNotFound(err):
		err = addNodeStep.Run(func() error { return client.IgnoreAlreadyExists(r.inside.Create(ctx, want)) })
	case !equality.Semantic.DeepEqual(have, want):
		err = r.inside.Patch(ctx, want, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
		if apierrors.IsConflict(err) {
			return nil, errors.New("updating the Node")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write the Node: %w", err)
	}
	return want, nil
}

// publishTunnel shows the tunnel's state on the Node, for users who can read only the cluster.
func (r *reconciliation) publishTunnel(ctx context.Context, node *corev1.Node, step condition.Step) error {
	want := corev1.NodeCondition{
		Type: v1.ConditionTunnelConnected, Status: corev1.ConditionFalse, Reason: string(step.Reason), Message: step.Message,
		LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}
	if step.Done {
		want.Status = corev1.ConditionTrue
	}
	changed := node.DeepCopy()
	switch have := nodeCondition(changed, want.Type); {
	case have == nil:
		changed.Status.Conditions = append(changed.Status.Conditions, want)
	case have.Status == want.Status && have.Message == want.Message:
		return nil
	default:
		*have = want
	}
	return r.inside.Status().Patch(ctx, changed, client.StrategicMergeFrom(node))
}
