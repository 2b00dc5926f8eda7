package storepod

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
)

// The test runs on synctest's fake clock.
func TestCallsWaitOnlyForAStoreThatIsStarting(t *testing.T) {
	waiting := func(reason string) corev1.PodStatus {
		return corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{
			{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}},
		}}
	}
	ready := corev1.PodStatus{
		Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
	for name, c := range map[string]struct {
		status         corev1.PodStatus
		deadline, wait time.Duration
		want           string
	}{
		"its container is being made": {waiting("ContainerCreating"), time.Hour, startTimeout, "ContainerCreating"},
		"it is not scheduled yet":     {corev1.PodStatus{Phase: corev1.PodPending}, time.Hour, startTimeout, "is pending"},
		"it does not listen yet":      {corev1.PodStatus{Phase: corev1.PodRunning}, time.Hour, startTimeout, "refused"},
		"its image cannot be pulled":  {waiting("ImagePullBackOff"), time.Hour, 0, "ImagePullBackOff"},
		"it is Ready, and cut off":    {ready, time.Hour, 0, "refused"},
		"the caller is in a hurry":    {waiting("ContainerCreating"), 5 * time.Second, 0, "ContainerCreating"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
					Namespace: installation.Namespace, Name: "store", Labels: installation.Labels(installation.Store),
				}, Status: c.status}
				refuse := func(context.Context, *corev1.Pod, int) (net.Conn, error) { return nil, errors.New("refused") }
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				start := time.Now()
				_, _, err := NewClient(fake.NewClientBuilder().WithObjects(pod).Build(),
					refuse, pki.Authority{}, nil).Backups().Get(ctx, "shop/dev")
				if err == nil || !strings.Contains(err.Error(), c.want) || time.Since(start) != c.wait {
					t.Errorf("after %v, want %v: %v", time.Since(start), c.wait, err)
				}
			})
		})
	}
}
