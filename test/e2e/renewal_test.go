//go:build e2e && linux

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// keepRequesting repeats each request until stop is called, which fails the test if any has failed.
func keepRequesting(t *testing.T, requests map[string]func() error) (stop func()) {
	done := make(chan struct{})
	var clients sync.WaitGroup
	for name, request := range requests {
		clients.Go(func() {
			for n := 1; ; n++ {
				if err := request(); err != nil {
					t.Errorf("%s, request %d, at %s: %v", name, n, time.Now().Format(time.TimeOnly), err)
					return
				}
				select {
				case <-done:
					t.Logf("%s: %d requests, none failed", name, n)
					return
				case <-time.After(500 * time.Millisecond):
				}
			}
		})
	}
	stop = sync.OnceFunc(func() { close(done); clients.Wait() })
	t.Cleanup(stop)
	return stop
}

// asAdmin runs kubectl with the kubeconfig that the service hands out at this moment.
func (c *cluster) asAdmin(args ...string) error {
	r := c.Wetdock.Try("cluster", "kubeconfig", c.name)
	f, err := os.CreateTemp(c.Dir, "admin-*")
	if err = errors.Join(r.Err, err); err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(r.Stdout)
	return errors.Join(err, f.Close(), c.Kubectl.WithEnv("KUBECONFIG="+f.Name()).With("--namespace", c.namespace).Try(args...).Err)
}

// assertNoAuthFailures searches the log of a program whose clients retry silently.
func (c *cluster) assertNoAuthFailures(t *testing.T, program string) {
	t.Helper()
	log := c.Wetdock.Run(t, "cluster", "logs", c.name, program)
	if line := regexp.MustCompile(`.*(certificate has expired|Unable to authenticate).*`).FindString(log); line != "" {
		t.Errorf("%s: %s", program, line)
	}
}

func TestCertificatesRenewUnderClients(t *testing.T) {
	longTest(t, "test-certificates")
	t.Parallel()
	const life = 90 * time.Second
	h := newHost(t, nstest.NewHost(t))
	for _, bad := range []string{"59s", "366d", "soon"} {
		assertFails(t, h.Wetdock.Try("up", "--certificate-life", bad), "from 1m to 365d")
	}
	h.Wetdock.WithInput(clusterFile("dev", "{nodes: 1, "+noMetricsServer+"}")).Run(t, "up", "-f", "-", "--certificate-life", life.String())
	c := &cluster{host: h, name: "dev", namespace: "default"}
	refresh := func() { c.kubectl, c.management = h.Cluster(t, "dev"), h.Management(t) }
	refresh()
	c.startPods(t, pod("web", "dev-1", helloImage))
	url, first, programs := c.exposeWeb(t, "first"), c.kubectl, h.processes(t)
	programs = slices.DeleteFunc(programs, func(pid int) bool {
		args := rig.Args(pid)
		return len(args) == 0 || !regexp.MustCompile(`^(kube.*|etcd|containerd|hello)$`).MatchString(filepath.Base(args[0]))
	})

	stop := keepRequesting(t, map[string]func() error{
		"both APIs and the kubelet": func() error { return c.asAdmin("exec", "web", "--", "hello") },
		"the load balancer":         func() error { return get(h.net, url, "Hello from web") },
		"the endpoint and the tunnel": func() error {
			time.Sleep(time.Second)
			return h.Wetdock.Try("cluster", "metrics", "dev").Err
		},
	})
	pause.For(t.Context(), life) // By then, every certificate so far has expired.
	refresh()
	c.startPods(t, pod("later", "dev-1", helloImage))
	c.exposeWeb(t, "second")
	stop()

	refresh()
	c.assertNoAuthFailures(t, "kube-apiserver")
	assertFails(t, first.Try("get", "nodes"), "logged in|provide credentials")
	for _, pid := range programs {
		if !rig.Alive(pid) {
			t.Errorf("process %d was restarted; %d programs were watched", pid, len(programs))
		}
	}
	if len(programs) < 10 {
		t.Errorf("only %d programs were watched", len(programs))
	}
	c.assertCertificatesValid(t, life)

	h.Wetdock.Run(t, "down")
	pause.For(t.Context(), life)
	h.Wetdock.Run(t, "up")
	refresh()
	h.awaitWeb(t, url)
	eventually(t, func() error { return c.asAdmin("exec", "web", "--", "hello") })
	c.assertCertificatesValid(t, life)
}

// assertCertificatesValid checks the certificates that no request of the test has to use.
func (c *cluster) assertCertificatesValid(t *testing.T, life time.Duration) {
	t.Helper()
	routers := glob(filepath.Join(c.Home.Routers(), "*", "balance.json"))
	if len(routers) == 0 {
		t.Fatal("there is no router's configuration")
	}
	certificate := regexp.MustCompile(`"cert": ?"([^"]+)"`)
	ends := map[string]time.Time{"the machine's identity": c.machine(t, "dev-1").Status.Identity.ExpiresAt.Time}
	for _, path := range append(routers, filepath.Join(c.planeDir(t), "files", "front-proxy.crt"),
		filepath.Join(c.planeDir(t), "files", "gateway.crt")) {
		text, err := os.ReadFile(path)
		must(t, err)
		if found := certificate.FindSubmatch(text); found != nil {
			text = regexp.MustCompile(`\\n`).ReplaceAll(found[1], []byte("\n"))
		}
		ends[path] = pki.Expiry(string(text))
	}
	for what, end := range ends {
		// A machine reports a new identity only with its next poll of the service.
		if left := time.Until(end); left < -life/5 || left > life {
			t.Errorf("%s ends in %v", what, left)
		}
	}
}
