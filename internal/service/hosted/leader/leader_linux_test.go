package leader

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func TestMain(m *testing.M) {
	nstest.Isolate()
	os.Exit(m.Run())
}

// replica is a candidate whose connection to the API can be cut.
type replica struct {
	http.RoundTripper
	cut   atomic.Bool
	leads chan struct{}
	ended chan error
	stop  context.CancelFunc
}

func (r *replica) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.cut.Load() {
		return nil, errors.New("no route")
	}
	return r.RoundTripper.RoundTrip(req)
}

func TestOneLeadsAtATime(t *testing.T) {
	config, _ := rig.BareAPIServer(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: installation.Namespace}}
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Create(t.Context(),
		namespace, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	var working atomic.Int32
	start := func(name string) *replica {
		ctx, stop := context.WithCancel(t.Context())
		r := &replica{leads: make(chan struct{}), ended: make(chan error, 1), stop: stop}
		own := rest.CopyConfig(config)
		own.Wrap(func(next http.RoundTripper) http.RoundTripper {
			r.RoundTripper = next
			return r
		})
		go func() {
			r.ended <- Run(ctx, own, name, func(ctx context.Context) error {
				if working.Add(1) > 1 {
					t.Errorf("%s leads beside another", name)
				}
				defer working.Add(-1)
				close(r.leads)
				<-ctx.Done()
				time.Sleep(time.Second) // Winding down takes a while.
				return nil
			})
		}()
		return r
	}
	first := start("first")
	<-first.leads
	second := start("second")
	first.stop()
	if err := <-first.ended; err != nil {
		t.Errorf("a leader that was stopped returned: %v", err)
	}
	<-second.leads

	third := start("third")
	second.cut.Store(true)
	if err := <-second.ended; !errors.Is(err, ErrLeaseLost) {
		t.Errorf("a leader that was cut off returned: %v", err)
	}
	<-third.leads
	third.stop()
	<-third.ended
}
