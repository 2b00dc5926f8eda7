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

// probeLimit is generous, so that a busy host raises no false alarm.
const probeLimit = 5 * time.Second

var addNodeStep = crashpoint.Declare("machine", "node")

// observe asks the gateway and the cluster about the machine, and keeps its Node on the way.
func (p *pass) observe(ctx context.Context, seen *observation) {
	ctx, cancel := context.WithTimeout(ctx, 3*probeLimit)
	defer cancel()
	m := p.machine
	soon, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if status, err := p.guest.Gateway.Status(soon); err == nil {
		seen.Tunnel = new(status.Machines[m.Spec.ID])
	}
	if m.Status.AdmittedAt == nil {
		return
	}
	if seen.Node, seen.NodeErr = p.ensureNode(ctx, *seen); seen.NodeErr != nil || seen.Tunnel == nil {
		return
	}
	if !reported(seen.Node) {
		seen.KubeletErr = errors.New("it has not reported yet")
		return
	}
	if err := p.publishTunnel(ctx, seen.Node, judgeTunnel(seen.Tunnel)); err != nil {
		slog.Warn("cannot write a node's tunnel condition", "machine", m.Name, "error", err)
	}
	if seen.Tunnel.Connected {
		// This is exec's path: API server, gateway, tunnel, and the kubelet's verified certificate.
		seen.KubeletErr = p.guest.Probe(ctx, "/api/v1/nodes/"+m.Spec.NodeName+"/proxy/healthz/ping", probeLimit)
	}
}

// ensureNode makes the Node itself, so that it has its labels, taints and pod range from the start.
func (p *pass) ensureNode(ctx context.Context, seen observation) (*corev1.Node, error) {
	m := p.machine
	have := &corev1.Node{}
	err := p.guest.Get(ctx, client.ObjectKey{Name: m.Spec.NodeName}, have)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if id := have.Annotations[v1.MachineAnnotation]; id != "" && id != m.Spec.ID {
		return nil, errors.New("waiting for the Node of an earlier machine to go")
	}
	want := dress(have, m.Spec, p.cluster.Status.Accepted, p.Clock.Now())
	taintForImages(want, seen)
	switch {
	case apierrors.IsNotFound(err):
		err = addNodeStep.Run(func() error { return client.IgnoreAlreadyExists(p.guest.Create(ctx, want)) })
	case !equality.Semantic.DeepEqual(have, want):
		if err = p.guest.Patch(ctx, want, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{})); apierrors.IsConflict(err) {
			return nil, errors.New("updating the Node")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write the Node: %w", err)
	}
	return want, nil
}

// publishTunnel shows the tunnel's state to those who see only the cluster.
func (p *pass) publishTunnel(ctx context.Context, node *corev1.Node, step condition.Step) error {
	want := corev1.NodeCondition{
		Type: v1.ConditionTunnelConnected, Status: corev1.ConditionFalse, Reason: step.Reason, Message: step.Message,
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
	return p.guest.Status().Patch(ctx, changed, client.StrategicMergeFrom(node))
}
