package fairqueue

import (
	"context"
	"testing"
	"testing/synctest"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := make(chan struct{})
		namespace := func(req reconcile.Request) string { return req.Namespace }
		r := Workers(2, namespace, reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
			if req.Namespace == "slow" {
				<-stalled
			}
			return reconcile.Result{}, nil
		}))
		runs := func(owner string) bool {
			result, _ := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Namespace: owner}})
			return result.IsZero()
		}
		go runs("slow")
		go runs("slow")
		synctest.Wait()
		if runs("slow") || !runs("other") {
			t.Error("only the owner that has its share should wait")
		}
		close(stalled)
		synctest.Wait()
		if !runs("slow") {
			t.Error("its share was not given back")
		}
	})
}
