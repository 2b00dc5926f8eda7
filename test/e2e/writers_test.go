//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/base/pause"
)

// writer creates Secrets, which also exercise encryption at rest, and remembers those that were acknowledged.
type writer struct {
	name    string
	secrets core.SecretInterface
	count   atomic.Int64
	written []string // belongs to run until that returns
}

func (h *host) newWriter(t *testing.T, name, kubeconfig string) *writer {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	must(t, err)
	config.Dial = h.net.Dial
	config.QPS = -1
	config.Timeout = 10 * time.Second
	return &writer{name: name, secrets: core.NewForConfigOrDie(config).Secrets("default")}
}

func (w *writer) run(ctx context.Context) {
	for i := 0; pause.For(ctx, 25*time.Millisecond); i++ {
		name := fmt.Sprint(w.name, "-", i)
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"name": name}}
		if _, err := w.secrets.Create(ctx, secret, metav1.CreateOptions{}); err == nil {
			w.written = append(w.written, name)
			w.count.Add(1)
		}
	}
}

// awaitProgress waits for more writes, so that each kill happens while the writers are active.
func (w *writer) awaitProgress(t *testing.T) {
	t.Helper()
	from := w.count.Load()
	eventually(t, func() error {
		if w.count.Load() < from+2 {
			return fmt.Errorf("no write by %s succeeds", w.name)
		}
		return nil
	})
}

func (w *writer) assertNothingLost(t *testing.T) {
	t.Helper()
	var list *corev1.SecretList
	eventually(t, func() (err error) { list, err = w.secrets.List(t.Context(), metav1.ListOptions{}); return err })
	stored := map[string]string{}
	for _, secret := range list.Items {
		stored[secret.Name] = string(secret.Data["name"])
	}
	for _, name := range w.written {
		if stored[name] != name {
			t.Errorf("%s was acknowledged, and now holds %q", name, stored[name])
		}
	}
	t.Logf("%s: %d acknowledged writes", w.name, len(w.written))
}

func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	longTest(t, "test-crash")
	t.Parallel()
	random, h := seededRand(t), newInventory(t)
	h.keepServing(t, h.Wetdock)
	management := filepath.Join(h.Home.Planes(), entries(t, h.Home.Planes())[0])
	c := h.applyCluster(t, "dev", "{}")
	plane, kubeconfig := c.planeDir(t), h.Wetdock.Run(t, "cluster", "kubeconfig", "dev")
	writers := []*writer{
		h.newWriter(t, "first", kubeconfig), h.newWriter(t, "second", kubeconfig), h.newWriter(t, "third", kubeconfig),
		h.newWriter(t, "management", h.Wetdock.Run(t, "kubeconfig")),
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, w := range writers {
		running.Go(func() { w.run(ctx) })
	}

	program := func(dir, name string) func() int { return func() int { return programPID(t, dir, name) } }
	victims := []func() int{
		program(plane, "etcd"), program(plane, "kube-apiserver"), program(management, "etcd"), program(management, "kube-apiserver"),
		func() int { return sandboxState(t, plane).PID },
		func() int { h.awaitService(t); return h.servicePID(t) },
	}
	const rounds = 6
	for range rounds {
		for _, i := range random.Perm(len(victims)) {
			for _, w := range writers {
				w.awaitProgress(t)
			}
			time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
			pids := []int{victims[i]()}
			if other := random.IntN(2 * len(victims)); other < len(victims) {
				pids = append(pids, victims[other]()) // Half the time, two die together.
			}
			killAll(t, pids...)
		}
	}
	for _, w := range writers {
		w.awaitProgress(t)
	}
	stop()
	running.Wait()
	for _, w := range writers {
		w.assertNothingLost(t)
	}
	c.awaitCondition(t, "Ready")
}
