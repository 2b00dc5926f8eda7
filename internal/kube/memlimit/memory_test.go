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

func TestObjectSize(t *testing.T) {
	for _, o := range []client.Object{&corev1.Service{}, &unstructured.Unstructured{}} {
		o.SetAnnotations(map[string]string{"x": strings.Repeat("x", 100_000)})
		if w := ObjectSize(o); w < 100_000 || w > 102_000 {
			t.Errorf("%T has size %d", o, w)
		}
	}
}

type fixedResponse string

func (a fixedResponse) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: io.NopCloser(strings.NewReader(string(a)))}, nil
}

func TestLimitResponses(t *testing.T) {
	for _, c := range []struct {
		query, answer string
		cut           bool
	}{
		{"", "1234", false}, {"", "12345", true}, {"watch=true", "12345", false}, {"watch=true&sendInitialEvents=true", "12345", true},
	} {
		exceeded := false
		transport := LimitResponses(4, func() { exceeded = true })(fixedResponse(c.answer))
		resp, _ := transport.RoundTrip(httptest.NewRequest(http.MethodGet, "/?"+c.query, nil))
		if _, err := io.ReadAll(resp.Body); errors.Is(err, ErrTooLong) != c.cut || exceeded != c.cut {
			t.Errorf("%+v: %v, and exceeded: %t", c, err, exceeded)
		}
		resp.Body.Close()
	}
}
