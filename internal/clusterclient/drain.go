package clusterclient

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// newInformer drains each watch that it stops. A metadata watch passes through watch.Filter, whose
// goroutine would otherwise block forever on sending its last event.
func newInformer(
	source toolscache.ListerWatcher, o runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	from := toolscache.ToListerWatcherWithContext(source)
	return toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: from.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			w, err := from.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return drainingWatch{w}, nil
		},
	}, o, resync, indexers)
}

type drainingWatch struct{ watch.Interface }

func (w drainingWatch) Stop() {
	w.Interface.Stop()
	go func() { // The goroutine exits when the stopped watch closes its channel.
		for range w.ResultChan() {
		}
	}()
}
