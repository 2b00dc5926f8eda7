package ration

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestWeight(t *testing.T) {
	for _, o := range []client.Object{&corev1.Service{}, &unstructured.Unstructured{}} {
		o.SetAnnotations(map[string]string{"x": strings.Repeat("x", 100_000)})
		if w := Weight(o); w < 100_000 || w > 102_000 {
			t.Errorf("%T weighs %d", o, w)
		}
	}
}

type answering string

func (a answering) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: io.NopCloser(strings.NewReader(string(a)))}, nil
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct {
		query, answer string
		cut           bool
	}{
		{"", "1234", false}, {"", "12345", true}, {"watch=true", "12345", false}, {"watch=true&sendInitialEvents=true", "12345", true},
	} {
		told := false
		resp, _ := Answers(4, func() { told = true })(answering(c.answer)).RoundTrip(httptest.NewRequest(http.MethodGet, "/?"+c.query, nil))
		if _, err := io.ReadAll(resp.Body); errors.Is(err, ErrTooLong) != c.cut || told != c.cut {
			t.Errorf("%+v: %v, and told: %t", c, err, told)
		}
		resp.Body.Close()
	}
}

func TestWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := make(chan struct{})
		r := Workers(2, func(req reconcile.Request) string { return req.Namespace }, reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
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
		if synctest.Wait(); !runs("slow") {
			t.Error("its share was not given back")
		}
	})
}
