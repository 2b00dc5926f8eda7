//go:build bench && linux

// Package backup measures the memory in which a backup and a restore run, for a small database and a large one.
package backup

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

var (
	small = flag.Int("small", 32, "MiB in the first database")
	large = flag.Int("large", 256, "MiB in the second")
)

const s3Address = "127.0.0.1:9000"

func TestMain(m *testing.M) { nstest.Main(m) }

type measurement struct {
	name           string
	seconds, bytes float64
	// These are the peak anonymous memory, in MiB, of the service alone, and together with the processes that it runs
	// for a restore.
	service, all float64
}

func TestBackupMemory(t *testing.T) {
	s, bucket := rig.New(t), t.TempDir()
	must(t, os.Mkdir(bucket+"/backups", 0o700))
	s.Env.Start(t, rig.Built(t, ".tools/rclone"), "serve", "s3", bucket, "--addr", s3Address, "--auth-key", "bench,only-for-this-bench")
	s.Wetdock.Run(t, "up", "--nodes", "0")
	stores := map[string]rig.Tool{
		"folder": s.Wetdock.With("backup", "store", "default"),
		"S3": s.Wetdock.WithEnv("AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=only-for-this-bench").
			With("backup", "store", "s3://backups", "--endpoint", "http://"+s3Address),
	}
	var rounds [2][]measurement
	filled := 0
	for i, size := range []int{*small, *large} {
		fill(t, s, filled, size)
		filled = size
		for _, store := range []string{"folder", "S3"} {
			stores[store].Run(t)
			name := strings.ToLower(store) + strconv.Itoa(size)
			made := measure(t, s, "backup to "+store, "backup", "create", "dev", "--name", name)
			restored := measure(t, s, "restore from "+store, "backup", "restore", name, "--yes")
			made.bytes = float64(rig.Get[v1.Backup](t, s.Management(t), "get", "backup", name).Status.Size)
			restored.bytes = made.bytes
			rounds[i] = append(rounds[i], made, restored)
			s.Wetdock.Run(t, "backup", "delete", name, "--yes")
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\tMiB stored\tseconds\tMiB of the service\twith its programs\tratio\ttarget")
	for i, a := range rounds[0] {
		b := rounds[1][i]
		fmt.Fprintf(table, "%s\t%.0f, %.0f\t%.1f, %.1f\t%.0f, %.0f\t%.0f, %.0f\t%.2f\t%s\n", a.name, a.bytes/(1<<20), b.bytes/(1<<20),
			a.seconds, b.seconds, a.service, b.service, a.all, b.all, b.all/a.all, rig.AtMost(b.all/a.all, 1.25))
	}
	must(t, table.Flush())
}

// fill adds ConfigMaps that cannot be compressed, four to a MiB.
func fill(t *testing.T, s *rig.Service, from, to int) {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.Wetdock.Run(t, "cluster", "kubeconfig", "dev")))
	must(t, err)
	config.QPS = -1
	config.ContentType = "application/vnd.kubernetes.protobuf"
	clients, err := kubernetes.NewForConfig(config)
	must(t, err)
	noise := make([]byte, 256<<10)
	for i := 4 * from; i < 4*to; i++ {
		_, _ = rand.Read(noise)
		_, err := clients.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("noise-", i)}, BinaryData: map[string][]byte{"noise": noise},
		}, metav1.CreateOptions{})
		must(t, err)
	}
}

func measure(t *testing.T, s *rig.Service, name string, args ...string) measurement {
	text, err := os.ReadFile(s.Home.PID())
	must(t, err)
	service, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	f, start, done := measurement{name: name}, time.Now(), make(chan error)
	go func() { done <- s.Wetdock.Try(args...).Err }()
	for {
		own, err := rig.AnonymousMemory(service)
		must(t, err)
		all := own
		for _, pid := range rig.ProcessTree(service) {
			if args := rig.Args(pid); len(args) > 0 && (args[0] == "/etcd" || args[0] == "/etcdutl") {
				held, _ := rig.AnonymousMemory(pid) // The process may have exited.
				all += held
			}
		}
		f.service = max(f.service, own)
		f.all = max(f.all, all)
		select {
		case err := <-done:
			must(t, err)
			f.seconds = time.Since(start).Seconds()
			return f
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
