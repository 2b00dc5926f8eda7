package operation

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/cluster/health"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// tokenReloadInterval is how long Kubernetes' client libraries keep using a token before they read its file again.
const tokenReloadInterval = time.Minute

var kubeletStep = crashpoint.Declare("rotate", "kubelet")

func waitingFor(m *v1.Machine, what string) string {
	return strings.TrimSuffix(fmt.Sprintf("waiting for node %s %s: %s", m.Spec.NodeName, what, m.Status.Agent.Problem), ": ")
}

// nextKubelet returns the machine that is restarting its kubelet for a rotation, or else one that still has to.
func nextKubelet(machines []v1.Machine, rotation int64) (m *v1.Machine, restarting bool) {
	for i := range machines {
		s := &machines[i].Status
		switch {
		case s.Rotation != rotation:
			m = &machines[i]
		case health.Online(&machines[i]) && (s.Agent.Rotation != rotation || !condition.Of(s.Conditions, v1.ConditionKubeletReachable).Done):
			return &machines[i], true
		}
	}
	return m, false
}

// restartKubelets restarts one node's kubelet at a time. Otherwise a kubelet would keep a pod's token for up to a day.
func (r *run) restartKubelets(ctx context.Context, op *v1.Operation) (string, error) {
	m, restarting := nextKubelet(r.machines, op.Serial)
	if m == nil {
		return "", nil
	}
	awaited := waitingFor(m, "to give its pods new tokens")
	if restarting {
		return awaited, nil
	}
	enterStep(op, op.Step, "", r.Clock.Now()) // Each node gets its own timeout.
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"rotation":%d}}`, op.Serial))
	return awaited, kubeletStep.Run(func() error { return client.IgnoreNotFound(r.Management.Status().Patch(ctx, m.DeepCopy(), patch)) })
}

func (r *run) awaitPods(ctx context.Context, op *v1.Operation) (string, error) {
	if op.Hurried || r.Clock.Since(op.StepStarted.Time) > tokenReloadInterval {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, rotationWorkTimeout)
	defer cancel()
	var pods corev1.PodList
	if err := r.plane.Client.APIReader.List(ctx, &pods, client.Limit(1)); err != nil || len(pods.Items) == 0 {
		return "", err
	}
	return "giving pods a minute to read their new tokens", nil
}

func offlineNote(machines []v1.Machine) string {
	var names []string
	for i := range machines {
		if machines[i].Status.Tunnel == nil {
			names = append(names, machines[i].Spec.NodeName)
		}
	}
	if names == nil {
		return ""
	}
	return "offline, and catching up on their return: " + strings.Join(names[:min(len(names), 20)], ", ")
}
