package networkpolicy

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/kube/mirror"
)

// workloads mirrors the cluster's pods and namespaces.
type workloads struct {
	pods       *mirror.Mirror[Pod]
	namespaces *mirror.Mirror[Labels]
	cancel     context.CancelFunc
	running    sync.WaitGroup
}

func newMirror[T any](e *Enforcer, path string, read func(*mirror.Object) (string, T, error)) *mirror.Mirror[T] {
	return mirror.New(e.Client, e.Server+path, read, e.wake)
}

func (e *Enforcer) wake() {
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

// watchWorkloads starts or stops the mirrors of pods and namespaces, because a cluster without a policy should not pay for them.
func (e *Enforcer) watchWorkloads(ctx context.Context, wanted bool) {
	switch w := e.workloads; {
	case wanted && w == nil:
		w = &workloads{pods: newMirror(e, "/api/v1/pods", readPod), namespaces: newMirror(e, "/api/v1/namespaces", readNamespace)}
		ctx, w.cancel = context.WithCancel(ctx)
		w.running.Go(func() { w.pods.Run(ctx) })
		w.running.Go(func() { w.namespaces.Run(ctx) })
		e.workloads = w
	case !wanted && w != nil:
		w.cancel()
		w.running.Wait()
		e.workloads = nil
	}
}

// watchSandboxes wakes the Enforcer as soon as containerd has created or removed a pod's network.
func (e *Enforcer) watchSandboxes(ctx context.Context) {
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		err = watcher.Add(e.Results)
	}
	for e.wake(); err == nil; e.wake() {
		select {
		case <-ctx.Done():
			return
		case err = <-watcher.Errors:
		case event := <-watcher.Events:
			if event.Name == e.Results {
				err = fsnotify.ErrNonExistentWatch
			}
		}
	}
	slog.Warn("cannot watch for new pods, which may wait a second for their network", "directory", e.Results, "error", err)
	for pause.For(ctx, time.Second) {
		e.wake()
	}
}
