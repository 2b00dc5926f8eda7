//go:build linux

package live

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestSourceGivesUpOnTooMuch(t *testing.T) {
	const pod = `{"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "%s", "resourceVersion": "2", "annotations": {"x": "%s"}}}`
	names := make(chan string, 100)
	s := open(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("watch") == "" {
			fmt.Fprint(w, `{"kind": "PodList", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}}`)
			return
		}
		for {
			select {
			case name := <-names:
				fmt.Fprintf(w, `{"type": "MODIFIED", "object": `+pod+`}`, name, strings.Repeat("x", 10_000))
				w.(http.Flusher).Flush()
			case <-r.Context().Done():
				return
			}
		}
	})
	s.MaxBytes = 30_000
	for range 20 {
		names <- "changing" // It counts once.
	}
	names <- "second"
	nstest.Eventually(t, time.Minute, func() error {
		if pods, err := s.List(diagnose.Query{Kind: schema.GroupKind{Kind: "Pod"}}); len(pods) != 2 || s.tooLarge.Load() {
			return fmt.Errorf("%d pods: %w", len(pods), err)
		}
		return nil
	})
	names <- "third"
	<-s.ctx.Done()
	if _, err := s.Evaluate(&diagnose.Evaluator{}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
