//go:build e2e && linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/test/rig"
)

// createHelmRelease writes the Secret in which Helm would store a release.
func (c *cluster) createHelmRelease(t *testing.T, name, manifest string) {
	var release bytes.Buffer
	packer := gzip.NewWriter(&release)
	must(t, json.NewEncoder(packer).Encode(map[string]string{"name": name, "manifest": manifest}))
	must(t, packer.Close())
	c.apply(t, `
apiVersion: v1
kind: Secret
metadata: {name: sh.helm.release.v1.%[1]s.v1, labels: {owner: helm, name: %[1]s, version: "1", status: deployed}}
stringData: {release: %[2]s}
`, name, base64.StdEncoding.EncodeToString(release.Bytes()))
}

func checkReadOnly(t *testing.T, c *cluster) {
	c.kubectl.Run(t, "create", "serviceaccount", "reader")
	c.kubectl.Run(t, "create", "rolebinding", "reader", "--clusterrole=view", "--serviceaccount="+c.namespace+":reader")
	dir, err := os.MkdirTemp("", "wetdock-reader-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	c.Env.WithEnv(c.kubectl.Env...).Run(t, "sh", "-ec", `cp "$2" "$1/wetdock"; cp "$KUBECONFIG" "$1/config"; export KUBECONFIG="$1/config"
		"$3" config set-credentials reader --token="$4"; "$3" config set-context --current --user=reader --namespace="$5"; chmod -R a+rX "$1"`,
		"sh", dir, rig.Built(t, "bin/wetdock"), rig.Upstream(t, "kubectl"), c.kubectl.Run(t, "create", "token", "reader"), c.namespace)
	reader := c.Env.With("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-i", filepath.Join(dir, "wetdock"))
	try := func(args ...string) rig.Result {
		return reader.With(args...).Try("--kubeconfig", filepath.Join(dir, "config"), "-o", "json")
	}
	eventually(t, func() error { return try("doctor", "service/good").Err })
	assertReport(t, try("wait", "service/slip"), 1, diagnose.SelectorMatchesNothing)
	assertReport(t, try("doctor"), 1, diagnose.SelectorMatchesNothing)
	assertMatches(t, assertReport(t, try("wait", "service/shy"), 0), "NotChecked", "lack the right to get pods/proxy")
	elsewhere := try("wait", "-n", "kube-system", "--all")
	assertEqual(t, "the exit code where nothing may be read", elsewhere.Code, 2)
	assertMatches(t, elsewhere.Stdout, "NotChecked")
}

func checkBadInput(t *testing.T, c *cluster) {
	wait := c.wetdock("wait").With("--grace=0s")
	broken := c.WriteFile(t, "apiVersion: v1\nkind: Service\nmetadata: a: b\n")
	for _, bad := range []struct {
		args       []string
		exit       int
		wantOutput string
	}{
		{[]string{"service/godo"}, 1, `did you mean good\?`},
		{[]string{"-l", "app=none"}, 1, "NothingMatches"},
		{[]string{"--release", "stoer"}, 1, `did you mean store\?`},
		{[]string{"-f", c.WriteFile(t, "apiVersion: example.test/v1\nkind: Gadget\nmetadata: {name: a}\n")}, 1,
			"no kind Gadget.example.test"},
		{[]string{"deploymnet/good"}, 2, `unknown kind "deploymnet"; did you mean deployment\?`},
		{[]string{"-f", broken}, 2, regexp.QuoteMeta(broken) + ".* line 3"},
		{[]string{"--all", "--server=https://127.0.0.1:1"}, 2, "cannot reach the cluster at https://127.0.0.1:1"},
		{[]string{"--all", "--user=", "--token=lapsed", "--kubeconfig", c.WriteFile(t, c.withoutCredentials(t))}, 2,
			"credentials, which may have expired"},
	} {
		r := wait.Try(bad.args...)
		assertEqual(t, fmt.Sprint("the exit code of ", bad.args), r.Code, bad.exit)
		assertMatches(t, r.Stdout+r.Stderr, bad.wantOutput)
	}
}

func (c *cluster) withoutCredentials(t *testing.T) string {
	return regexp.MustCompile(`(?m)^ *client-(certificate|key)-data: .*$`).ReplaceAllString(c.Wetdock.Run(t, "cluster", "kubeconfig",
		c.name), "")
}

func (c *cluster) warnings(t *testing.T, name string) []corev1.Event {
	return rig.Get[corev1.EventList](t, c.kubectl, "get", "events", "--field-selector",
		"source="+diagnose.EventSource+",involvedObject.name="+name).Items
}

// fixByEvent runs the remedy from the Event of the Service "mend", and returns the Event's count.
func fixByEvent(t *testing.T, c *cluster) int32 {
	eventually(t, func() error {
		return succeeded(c.kubectl.Try("describe", "service/mend"),
			`Warning +SelectorMatchesNothing .* wetdock-doctor .* have app=mend, not app=mned`)
	})
	_, remedy, _ := strings.Cut(c.warnings(t, "mend")[0].Message, "kubectl ")
	c.Env.WithEnv(c.kubectl.Env...).Run(t, "sh", "-ec", `"$0" `+remedy, rig.Upstream(t, "kubectl"))
	assertReport(t, c.wetdock("wait").Try(longTimeout, "-o", "json", "service/mend"), 0)
	return c.warnings(t, "mend")[0].Count
}

func checkAroundCommands(t *testing.T, c *cluster) {
	tool := func(manifest, then string, flags ...string) rig.Tool {
		script := `trap 'echo tidied up; exit 9' INT; "$0" -n "$1" apply -f "$2"; ` + then
		return c.wetdock("wait").With(longTimeout).With(flags...).With("--", "sh", "-c", script, rig.Upstream(t, "kubectl"), c.namespace,
			c.WriteFile(t, manifest))
	}
	serviceWithoutPods := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: goood}, ports: [{port: 80}]}}", name)
	}
	// The command ignores the problems that existed before it ran.
	assertReport(t, tool(shellApp("fresh", "fresh", servesHTTP, ""), "true", "-o", "json").Try(), 0)

	r := tool(serviceWithoutPods("one"), "sleep 170", "--fail-fast", "--grace=1s", "-o", "json").Try()
	assertReport(t, r, 1, diagnose.SelectorMatchesNothing)
	assertMatches(t, r.Stderr, `(?s)not app=goood.*interrupting sh.*tidied up`)

	waiting := tool(serviceWithoutPods("two"), "read -r _; exit 5", "--grace=1s").Start(t)
	waiting.Await(t, `error: Service .*/two: .* not app=goood`)
	must(t, waiting.Stdin.Close())
	assertEqual(t, "the command's own exit code", waiting.Wait(t), 5)
}
