package operator

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

type deadAPI struct{ client.Reader }

func (deadAPI) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return errors.New("dial /private/path: refused")
}

func TestReadyRefusesInFixedWords(t *testing.T) {
	routes := New(Config{Platform: OnHost(home.Home(t.TempDir()), nil, ""), Management: &management.Client{APIReader: deadAPI{}}})
	mux := httpapi.NewMux(nil, routes)
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		if answer.Code != want || strings.Contains(answer.Body.String(), "private") {
			t.Errorf("%s answers %d %s", path, answer.Code, answer.Body)
		}
	}
}
