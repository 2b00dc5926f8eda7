//go:build bench && linux

// Package records measures an installation's controllers with many Clusters, and a runner that starts nothing.
package records

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/service/hosted"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/test/rig"
)

var settle = flag.Duration("settle", 30*time.Second, "how long the controllers idle before they are measured")

// When the variable serveIn is set, this binary runs the service, so that the service's memory is separate from the benchmark's.
const serveIn = "BENCH_SERVE_IN"

func TestMain(m *testing.M) {
	dir := os.Getenv(serveIn)
	if dir == "" {
		log.SetLogger(logr.Discard())
		nstest.Main(m)
		return
	}
	options := settings.Options{Home: home.Home(filepath.Join(dir, "home")), Network: "10.0.0.0/10",
		Hosted: installation.Options{Kubeconfig: filepath.Join(dir, "kubeconfig")}}
	fmt.Fprintln(os.Stderr, hosted.Serve(context.Background(), options, os.Stderr, idleRunner{}))
	os.Exit(1)
}

// idleRunner is a runner that starts nothing. The benchmark never calls the methods that it lacks.
type idleRunner struct{ plane.Runner }

func (idleRunner) Ensure(context.Context, plane.Description) (plane.Report, error) {
	return plane.Report{Obstacle: plane.Obstacle{Reason: "Idle", Message: "this runner starts nothing", Final: true}}, nil
}

func (idleRunner) EtcdMembers(context.Context, string) []plane.EtcdMember { return nil }

func (idleRunner) Etcd(string) etcd.Client {
	return func(context.Context) (net.Conn, error) { return nil, errors.ErrUnsupported }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (api client.WithWatch, pid int) {
	config, _ := rig.BareAPIServer(t, "--allow-privileged")
	dir := t.TempDir()
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"host": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"host": {Token: config.BearerToken}},
		Contexts:  map[string]*clientcmdapi.Context{"host": {Cluster: "host", AuthInfo: "host"}}, CurrentContext: "host",
	}, filepath.Join(dir, "kubeconfig")))
	// A wetdock finds the bundled binaries beside itself.
	self := filepath.Join(dir, "bin", "wetdock")
	program, err := os.ReadFile("/proc/self/exe")
	must(t, errors.Join(err, os.Mkdir(filepath.Dir(self), 0o755), os.WriteFile(self, program, 0o755),
		os.Symlink(rig.Built(t, "libexec"), filepath.Join(dir, "libexec"))))
	serve := rig.Tool{}.WithEnv(serveIn+"="+dir, "WETDOCK_CACHE="+rig.ServiceCache()).Start(t, self)
	t.Cleanup(func() {
		if output := serve.Output(); t.Failed() {
			t.Log(output[max(0, len(output)-4000):])
		}
	})
	serve.Await(t, "msg=serving")
	scheme := runtime.NewScheme()
	must(t, v1.AddToScheme(scheme))
	config.QPS = -1
	api, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	must(t, err)
	return api, serve.PID()
}

func cluster(n int) *v1.Cluster {
	return &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: v1.DefaultProject, Name: fmt.Sprint("c", n)}}
}

// grow creates Clusters, and returns once each has its keys and its kubeconfig.
func grow(t *testing.T, api client.Client, from, to int) {
	for n := from; n < to; n++ {
		must(t, api.Create(t.Context(), cluster(n)))
	}
	for n := from; n < to; n++ {
		nstest.Eventually(t, 3*rig.Timeout, func() error {
			c := cluster(n)
			if err := api.Get(t.Context(), client.ObjectKeyFromObject(c), c); err != nil || c.Status.Endpoint != "" {
				return err
			}
			return fmt.Errorf("%s is not set up: %+v", c.Name, c.Status.Conditions)
		})
	}
}

// timeSpecChange returns the milliseconds from an edit of a spec until the status has observed it.
func timeSpecChange(t *testing.T, api client.WithWatch, n int) float64 {
	c, began := cluster(n), time.Now()
	must(t, api.Patch(t.Context(), c,
		client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"nodeLabels":{"round":"%d"}}}`, began.UnixNano()))))
	w, err := api.Watch(t.Context(), &v1.ClusterList{}, client.InNamespace(c.Namespace), client.MatchingFields{"metadata.name": c.Name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: c.ResourceVersion, TimeoutSeconds: new(int64(120))}})
	must(t, err)
	defer w.Stop()
	for event := range w.ResultChan() {
		if now, ok := event.Object.(*v1.Cluster); ok && now.Status.ObservedGeneration == c.Generation {
			return time.Since(began).Seconds() * 1000
		}
	}
	t.Fatalf("the change of %s was never seen", c.Name)
	return 0
}

func TestManyRecords(t *testing.T) {
	api, pid := start(t)
	type row struct{ clusters, mib, cores, median, slowest float64 }
	var rows []row
	had := 0
	for _, size := range []int{0, 100, 1000} {
		grow(t, api, had, size)
		had = size
		time.Sleep(*settle)
		var mib, took []float64
		began, used := time.Now(), rig.CPUTime(t, pid)
		for range 15 {
			time.Sleep(time.Second)
			now, err := rig.AnonymousMemory(pid)
			must(t, err)
			mib = append(mib, now)
		}
		r := row{clusters: float64(size), mib: rig.Median(mib), cores: (rig.CPUTime(t, pid) - used).Seconds() / time.Since(began).Seconds()}
		for n := range min(size, 41) {
			time.Sleep(130 * time.Millisecond)
			took = append(took, timeSpecChange(t, api, n*size/41))
		}
		if size > 0 {
			r.median = rig.Median(took)
			r.slowest = slices.Max(took)
		}
		rows = append(rows, r)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nClusters\tRssAnon\tcores when idle\tone change, median\tslowest of 41")
	for _, r := range rows {
		fmt.Fprintf(table, "%.0f\t%.0f MiB\t%.2f\t%.0f ms\t%.0f ms\n", r.clusters, r.mib, r.cores, r.median, r.slowest)
	}
	few, many := rows[1], rows[2]
	fmt.Fprintf(table, "ratio\t%.1f, %s\t%.1f\t%.1f, %s\n", many.mib/few.mib, rig.AtMost(many.mib/few.mib, 10), many.cores/few.cores,
		many.median/few.median, rig.AtMost(many.median/few.median, 10))
	must(t, table.Flush())
}
