package clusterclient

import (
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// synctest fails if a goroutine is left waiting.
func TestAStoppedWatchLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		source := watch.NewFake()
		w := drainingWatch{watch.Filter(source, func(e watch.Event) (watch.Event, bool) { return e, true })}
		source.Add(&corev1.Pod{})
		w.Stop()
	})
}
