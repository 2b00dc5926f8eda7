//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

func TestBackupAndRestore(t *testing.T) {
	h := sharedHost(t)
	h.deleteAfter(t, "saved")
	h.deleteAfter(t, "copy")
	c := h.applyCluster(t, "saved", "{nodes: 1, "+noMetricsServer+"}")
	server := h.serveS3(t)
	defer func() { // The server stops with the test's context, before any cleanup runs.
		c.management.Run(t, "delete", "backups", "--all", "--timeout=60s")
		h.Wetdock.Run(t, "backup", "store", "default")
	}()
	c.createSampleObjects(t)
	c.startPods(t, pod("web", "saved-1", helloImage))
	first, second := c.exposeWeb(t, "first"), c.exposeWeb(t, "second")
	c.awaitReady(t, "saved")
	before := objectsOf(t, c.kubectl)

	created := h.Wetdock.Try("backup", "create", "saved", "--name", "local")
	must(t, succeeded(created, "Backup local is stored", "volumes are not included"))
	assertMatches(t, created.Stderr, "wetdock backup key", "down --purge")
	server.useAsStore(t)
	h.Wetdock.Run(t, "backup", "create", "saved", "--name", "remote")
	assertEqual(t, "files in the bucket", len(glob(server.dir+"/backups/wetdock/default/remote.*.backup")), 1)

	t.Run("refusals", func(t *testing.T) { checkBackupRefusals(t, c, server) })

	t.Run("in place, from the folder", func(t *testing.T) {
		c.changeSampleObjects(t)
		c.kubectl.Run(t, "delete", "pod/web", "service/first", "service/second", "--now")
		c.startPods(t, pod("web", "saved-1", helloImage))
		moved := c.exposeWeb(t, "second")
		h.Wetdock.Run(t, "cluster", "scale", "saved", "--nodes", "2")
		seen := c.field(t, "configmap/notes", ".metadata.resourceVersion")

		assertFails(t, h.Wetdock.Try("backup", "restore", "local"), "replaces every object", "--yes")
		h.Wetdock.Run(t, "backup", "restore", "local", "--yes", "--no-wait")
		assertFails(t, h.Wetdock.Try("backup", "restore", "remote", "--yes"), "busy with another operation")
		assertFails(t, h.Wetdock.Try("backup", "create", "saved"), "busy with another operation")
		c.awaitOperationSuccess(t, v1.OperationRestore)

		// This uses the kubeconfig from before the restore.
		awaitObjects(t, c.kubectl, before, "Service default/second", "/saved-2", "Deployment kube-system/coredns",
			"ReplicaSet kube-system/", "Pod kube-system/",
			"Endpoint")
		assertEqual(t, "the UID of a Service that was re-created", c.field(t, "service/second", ".metadata.uid"),
			before["Service default/second"]["metadata"].(map[string]any)["uid"].(string))
		if moved == second {
			t.Fatalf("the Service that was re-created got %s again, which shows nothing", moved)
		}
		assertEqual(t, "the address of a Service that was re-created", "http://"+c.addressOf(t, "second"), moved)
		assertEqual(t, "the address of a Service that had been deleted", "http://"+c.addressOf(t, "first"), first)
		c.awaitWeb(t, first)
		c.awaitWeb(t, moved)
		c.startPods(t, pod("newcomer", "saved-2", helloImage))
		must(t, succeeded(c.kubectl.Try("exec", "newcomer", "--", "hello"), "Hello"))
		must(t, succeeded(c.kubectl.Try("get", "--raw", "/api/v1/configmaps?watch=1&timeoutSeconds=20&resourceVersion="+seen), `"code":410`))
		assertEqual(t, "the plane's directories that a restore creates",
			slices.Concat(glob(c.planeDir(t)+"/bench"), glob(c.planeDir(t)+"/staged"), glob(c.planeDir(t)+"/former")), nil)
	})

	t.Run("as a new cluster, from S3", func(t *testing.T) {
		must(t, succeeded(h.Wetdock.Try("backup", "restore", "remote", "--as", "copy"), "Cluster copy is ready"))
		clone := h.defaultNamespace(t, "copy")
		awaitObjects(t, clone.kubectl, before, append(clusterSpecificObjects, "Service default/first", "Service default/second")...)
		assertEqual(t, "its nodes", clone.kubectl.Run(t, "get", "nodes", "-o", "name"), "node/copy-1")
		for _, service := range []string{"first", "second"} {
			address := clone.addressOf(t, service)
			if address == c.addressOf(t, "first") || address == c.addressOf(t, "second") || "http://"+address == second {
				t.Errorf("the copy's Service %s has %s, which is or was the original's", service, address)
			}
			clone.awaitWeb(t, "http://"+address) // The pod that answers has no controller to re-create it.
		}
		c.awaitWeb(t, first)
		original, own := c.serviceAccountToken(t), clone.serviceAccountToken(t)
		assertEqual(t, "which cluster accepts the original's token and the copy's",
			[]bool{c.acceptsToken(t, original), clone.acceptsToken(t, original), c.acceptsToken(t, own), clone.acceptsToken(t, own)},
			[]bool{true, false, false, true})
		trusted := clone.kubectl.Run(t, "get", "configmaps", "-A", "-o", "jsonpath={.items[*].data}")
		if line := strings.Split(c.caCertificate(t), "\n")[2]; strings.Contains(trusted, line) ||
			!strings.Contains(trusted, strings.Split(clone.caCertificate(t), "\n")[2]) {
			t.Error("the copy's ConfigMaps hold the original's CA, or lack its own")
		}
	})

	t.Run("schedule and retention", func(t *testing.T) {
		must(t, succeeded(h.Wetdock.Try("backup", "schedule", "saved", "TZ=Europe/Berlin 0 3 1 1 *", "--keep", "2"), "2 kept"))
		c.awaitReady(t, "saved")
		for day := range 3 {
			c.triggerScheduledBackup(t, day+1)
		}
		c.awaitBackups(t, "local", "remote", "saved-20200102-000000", "saved-20200103-000000", `saved-before-restore-\w+`)
		assertEqual(t, "files in the bucket", len(glob(server.dir+"/backups/wetdock/default/*")), 4)
	})

	t.Run("they outlive their cluster", func(t *testing.T) {
		h.Wetdock.Run(t, "cluster", "delete", "saved", "--yes")
		h.Wetdock.Run(t, "gc")
		must(t, succeeded(h.Wetdock.Try("backup", "verify", "local"), "is whole"))
		must(t, succeeded(h.Wetdock.Try("backup", "list"), `local +saved +manual +1\.\S+ +\d+ KiB +\S+ +stored`))
		assertFails(t, h.Wetdock.Try("backup", "delete", "local"), "deletes backup local", "--yes")
		h.Wetdock.Run(t, "backup", "delete", "local", "--yes")
		h.Wetdock.Run(t, "backup", "delete", "remote", "--yes")
		assertEqual(t, "their files",
			append(glob(h.Home.Backups()+"/*/local.*"), glob(server.dir+"/backups/wetdock/default/remote.*")...), nil)
	})
}

// clusterSpecificObjects are the objects that refer to one cluster's nodes, pods or keys.
var clusterSpecificObjects = []string{
	"Node ", "CSINode ", "Pod ", "Endpoint", "/kube-root-ca.crt", "/extension-apiserver-authentication", "Secret default/robot",
	"Deployment kube-system/coredns", "ReplicaSet kube-system/",
}

func (c *cluster) caCertificate(t testing.TB) string {
	t.Helper()
	ca, err := base64.StdEncoding.DecodeString(c.kubectl.Run(t, "config", "view", "--raw", "-o",
		"jsonpath={.clusters[0].cluster.certificate-authority-data}"))
	must(t, err)
	return string(ca)
}

// awaitOperationSuccess waits for the latest operation to finish, and fails unless it has this type and succeeded. It
// needs no running service.
func (c *cluster) awaitOperationSuccess(t testing.TB, kind v1.OperationType) {
	t.Helper()
	var op v1.Operation
	rig.Poll(t, func() error {
		time.Sleep(200 * time.Millisecond)
		status := rig.Get[v1.Cluster](t, c.management, "get", "cluster", c.name).Status
		if len(status.Operations) == 0 || status.Operations[0].Outcome == v1.OutcomeRunning {
			return fmt.Errorf("no operation has finished: %+v", status)
		}
		op = status.Operations[0]
		return nil
	})
	if op.Type != kind || op.Outcome != v1.OutcomeSucceeded || op.Message != "" {
		t.Fatalf("want a %s that succeeded, got %+v", kind, op)
	}
}

// triggerScheduledBackup sets the time of the next scheduled backup back to a day in January 2020, and waits for that backup.
func (c *cluster) triggerScheduledBackup(t testing.TB, day int) {
	t.Helper()
	name := fmt.Sprintf("backup/%s-202001%02d-000000", c.name, day)
	// Until the service has seen a new schedule, status.comingBackup belongs to the old schedule, and would be dropped.
	chosen := regexp.QuoteMeta(strings.TrimSpace(c.management.Run(t, "get", "cluster", c.name, "-o", "jsonpath={.spec.backups.schedule}")))
	eventually(t, func() error {
		return succeeded(c.management.Try("get", "cluster", c.name, "-o",
			"jsonpath={.status.comingBackup.due} {.status.comingBackup.schedule}"), `^20(2[1-9]|[3-9])\S+ `+chosen)
	})
	c.management.Run(t, "patch", "cluster", c.name, "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status": {"comingBackup": {"due": "2020-01-%02dT00:00:00Z"}}}`, day))
	eventually(t, func() error { return c.management.Try("wait", name, "--for=condition=Ready", "--timeout=5s").Err })
}

func (c *cluster) awaitBackups(t testing.TB, names ...string) {
	t.Helper()
	eventually(t, func() error {
		got := c.management.Run(t, "get", "backups", "-o", fmt.Sprintf(`jsonpath={.items[?(@.spec.cluster==%q)].metadata.name}`, c.name))
		return matches(got, "^"+strings.Join(names, " ")+"$")
	})
}

// s3Server is rclone's S3 server, on the simulated internet, with the bucket "backups".
type s3Server struct {
	host *host
	dir  string
}

const s3Endpoint = "http://" + webAddress + ":9000"

var s3Credentials = []string{"AWS_ACCESS_KEY_ID=operator", "AWS_SECRET_ACCESS_KEY=only-for-this-test"}

func (h *host) serveS3(t *testing.T) *s3Server {
	t.Helper()
	s := &s3Server{host: h, dir: t.TempDir()}
	must(t, os.Mkdir(filepath.Join(s.dir, "backups"), 0o700))
	rig.Tool{Argv: []string{"nsenter", "--net=" + s.host.internet.Path(), rig.Built(t, ".tools/rclone")}, Env: []string{"HOME=" + s.dir}}.
		Start(t, "serve", "s3", s.dir, "--addr", strings.TrimPrefix(s3Endpoint, "http://"), "--auth-key", "operator,only-for-this-test")
	eventually(t, func() error { return connect(s.host.net, strings.TrimPrefix(s3Endpoint, "http://")) })
	return s
}

func (s *s3Server) useAsStore(t *testing.T) {
	t.Helper()
	s.host.Wetdock.WithEnv(s3Credentials...).Run(t, "backup", "store", "s3://backups/wetdock", "--endpoint", s3Endpoint)
}
