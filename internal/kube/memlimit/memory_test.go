package memlimit

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
