// Package podstop stops a node's containers as the kubelet does for a deleted pod, and leaves the pods in the API.
//
// The kubelet's own graceful shutdown does not suit a machine that will come back: it needs logind, and it marks the
// pods as failed, so that a pod without a controller never runs again.
package podstop

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The kubelet annotates each container with these, so that it can stop a container whose pod it no longer knows.
const (
	graceAnnotation   = "io.kubernetes.pod.terminationGracePeriod"
	preStopAnnotation = "io.kubernetes.container.preStopHandler"
	portsAnnotation   = "io.kubernetes.container.ports"
)

// minGrace is what a container gets after SIGTERM even if its preStop hook has used up the grace period, as under the kubelet.
const minGrace = 2 * time.Second

// Options say how to stop the pods. The kubelet must have stopped, or it starts them again.
type Options struct {
	Socket string
	// MaxGrace caps each pod's grace period.
	MaxGrace time.Duration
	// Specs lists the node's pods, since only a pod's spec identifies its sidecars. If it fails, all containers stop at once.
	Specs func(context.Context) ([]corev1.Pod, error)
	// Skip selects pods that are left running, since the other pods may need them until they exit.
	Skip func(namespace string, labels map[string]string) bool
}

// All stops the pods, and returns once every container has exited.
func All(ctx context.Context, o Options) error {
	conn, err := grpc.NewClient("unix://"+o.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	runtime := cri.NewRuntimeServiceClient(conn)
	sandboxes, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return err
	}
	running, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}},
	})
	if err != nil {
		return err
	}
	specs := sync.OnceValue(func() []corev1.Pod {
		all, err := o.Specs(ctx)
		if err != nil {
			slog.Warn("cannot distinguish sidecars from other containers, so all stop at once", "error", err)
		}
		return all
	})
	began := time.Now()
	var stopping sync.WaitGroup
	for _, sandbox := range sandboxes.GetItems() {
		containers := slices.DeleteFunc(slices.Clone(running.GetContainers()), func(c *cri.Container) bool {
			return c.GetPodSandboxId() != sandbox.GetId()
		})
		if len(containers) == 0 || o.Skip(sandbox.GetMetadata().GetNamespace(), sandbox.GetLabels()) {
			continue
		}
		p := pod{runtime, sandbox, began.Add(graceOf(containers[0].GetAnnotations(), o.MaxGrace))}
		stopping.Go(func() {
			var sidecars []string
			if len(containers) > 1 {
				sidecars = sidecarsOf(specs(), sandbox.GetMetadata().GetUid())
			}
			p.stop(ctx, stopOrder(containers, sidecars))
		})
	}
	stopping.Wait()
	return nil
}

func graceOf(annotations map[string]string, limit time.Duration) time.Duration {
	seconds, err := strconv.ParseInt(annotations[graceAnnotation], 10, 64)
	if err != nil {
		seconds = corev1.DefaultTerminationGracePeriodSeconds
	}
	return time.Duration(min(seconds, int64(limit.Seconds()))) * time.Second
}

// sidecarsOf names a pod's sidecars in the order in which they started.
func sidecarsOf(pods []corev1.Pod, uid string) (names []string) {
	if i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return string(p.UID) == uid }); i >= 0 {
		for _, c := range pods[i].Spec.InitContainers {
			if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

// stopOrder groups a pod's containers in the order in which they get SIGTERM: all ordinary containers together, then
// each sidecar, in reverse order of start.
func stopOrder(containers []*cri.Container, sidecars []string) [][]*cri.Container {
	stages := make([][]*cri.Container, len(sidecars)+1)
	for _, c := range containers {
		stage := 0
		if i := slices.Index(sidecars, c.GetMetadata().GetName()); i >= 0 {
			stage = len(sidecars) - i
		}
		stages[stage] = append(stages[stage], c)
	}
	return stages
}

type pod struct {
	runtime  cri.RuntimeServiceClient
	sandbox  *cri.PodSandbox
	deadline time.Time
}

// stop runs every preStop hook at once. It signals each container once its hook has finished and the earlier stages have stopped.
func (p pod) stop(ctx context.Context, stages [][]*cri.Container) {
	before := &sync.WaitGroup{}
	for _, stage := range stages {
		earlier, this := before, &sync.WaitGroup{}
		this.Go(earlier.Wait)
		for _, c := range stage {
			this.Go(func() {
				log := slog.With("pod", p.sandbox.GetMetadata().GetNamespace()+"/"+p.sandbox.GetMetadata().GetName(),
					"container", c.GetMetadata().GetName())
				var hook corev1.LifecycleHandler
				if json.Unmarshal([]byte(c.GetAnnotations()[preStopAnnotation]), &hook) == nil {
					if err := p.runHook(ctx, c, hook); err != nil {
						log.Warn("a preStop hook failed", "error", err)
					}
				}
				earlier.Wait()
				left := max(time.Until(p.deadline).Round(time.Second), minGrace)
				req := &cri.StopContainerRequest{ContainerId: c.GetId(), Timeout: int64(left.Seconds())}
				if _, err := p.runtime.StopContainer(ctx, req); err != nil {
					log.Warn("cannot stop a container", "error", err)
				}
			})
		}
		before = this
	}
	before.Wait()
}
