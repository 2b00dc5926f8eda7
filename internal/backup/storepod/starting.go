package storepod

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
)

// startTimeout is how long a call waits for a store whose pod is starting.
const startTimeout = time.Minute

// awaitStart returns once the store responds or has really failed, or after startTimeout. The call that follows
// reports any failure. A caller with a shorter deadline, such as gc, does not wait at all.
func (c *Client) awaitStart(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < startTimeout {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := c.call(ctx, routePing, nil, nil)
		if err == nil {
			return
		}
		if !errors.Is(err, errNoCertificate) {
			if pods, err := c.pods(ctx); err != nil || !isStarting(pods) {
				return
			}
		}
		store.NoteProgress(ctx)
		if !pause.For(ctx, time.Second/2) {
			return
		}
	}
}

// isStarting reports whether the store may come up by itself, as it does after an install or while its pod is replaced.
func isStarting(pods []corev1.Pod) bool {
	failing := func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason != "ContainerCreating"
	}
	for i := range pods {
		if pod := &pods[i]; pod.DeletionTimestamp == nil &&
			(installation.IsReady(pod) || slices.ContainsFunc(pod.Status.ContainerStatuses, failing)) {
			return false
		}
	}
	return true
}
