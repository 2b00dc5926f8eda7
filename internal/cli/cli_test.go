//go:build linux

package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestWrongUsageIsRefusedBeforeAnythingIsDone(t *testing.T) {
	w := newWorld(t)
	for line, want := range map[string]string{
		"clutser":                          "did you mean cluster?",
		"cluster craete x":                 "did you mean create?",
		"completion tcsh":                  `unknown command "tcsh"`,
		"cluster create":                   "NAME is missing",
		"cluster create a b":               "too many arguments",
		"cluster create My_App":            `try "my-app"`,
		"cluster create a --nodes 65":      "from 0 to 64",
		"cluster create a --nodes two":     "--nodes",
		"cluster create a --cni calico":    "use wetdock or none",
		"cluster create a --timeout 5":     "with its unit",
		"cluster list -o yaml":             "use text or json",
		"cluster list --project ../x":      "not a valid project name",
		"cluster status a/b":               "not a valid cluster name",
		"cluster scale dev":                "--nodes is missing",
		"cluster logs dev --lines 0":       "1 or more",
		"up --version 1.31":                "1.32 or newer",
		"up --version latest":              "unknown Kubernetes version",
		"up cluster.yaml":                  "up -f cluster.yaml",
		"up dev -f cluster.yaml":           "not both",
		"up " + strings.Repeat("a", 41):    "1 to 40",
		"down --purge":                     "add --yes",
		"node leave":                       "add --yes",
		"node token dev --ttl 31d":         "at most 30d",
		"node token dev --list --ttl 1h":   "none of the others",
		"node token dev --revoke nonsense": "whole token",
		"image load dev":                   "FILE|-|NAME is missing",
		"image load dev - -":               "only once",
	} {
		w.start(strings.Fields(line)...).exits(exitUsage, want).printsOnly("")
	}
	if w.wantWrites(); len(w.host.calls) > 0 {
		t.Errorf("the host was asked for %v", w.host.calls)
	}
}

func TestNoService(t *testing.T) {
	w := newWorld(t)
	other := newFakeService(t)
	w.write(w.home.ClientConfig(), strings.ReplaceAll(string(w.config), w.URL, other.URL))
	w.start("cluster", "list").exits(exitFailed, "is not the service that this client was set up for")
	other.Close()
	w.start("cluster", "list").exits(exitFailed, "does not answer", "To start it, run: sudo WETDOCK_HOME=")
	w.write(w.home.ClientConfig(), "clusters: [")
	w.start("cluster", "list").exits(exitFailed, "is damaged")
	_ = os.Remove(w.home.ClientConfig())
	w.start("kubeconfig").exits(exitFailed, "no service is set up")
	w.start("version").exits(0).prints("wetdock 1.0.0")
}

func TestVersionAndKubeconfig(t *testing.T) {
	w := newWorld(t)
	w.start("version").exits(0).prints("wetdock 1.0.0", "service 0.9.0")
	w.start("version", "-o", "JSON").exits(0).prints(`"version": "1.0.0"`, `"id": "serviceone"`)
	w.start("kubeconfig").exits(0).printsOnly(string(w.config))
}

func TestCompletion(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.addCluster("prod")
	w.put("machines", machine("n1"))
	w.start("__complete", "cluster", "status", "d").exits(0).printsOnly("dev\n:4\n")
	w.start("__complete", "node", "remove", "dev", "").exits(0).printsOnly("n1\n:4\n")
	w.start("__complete", "cluster", "status", "--project", "other", "").exits(0).printsOnly(":4\n")
	w.start("completion", "bash").exits(0).prints("__start_wetdock")
}

func TestHostCommandsNeedLinuxAndRoot(t *testing.T) {
	w := newWorld(t)
	commands := [][]string{{"serve"}, {"down"}, {"up", "--listen", ":7443"}, {"node", "join", "s3cret"}, {"node", "leave"}}
	w.root = false
	for _, args := range commands {
		if r := w.start(args...).exits(exitFailed, "needs root", "sudo ", " "+args[0]); strings.Contains(r.String(), "s3cret") {
			t.Errorf("the token is shown:\n%s", r)
		}
	}
	w.host = nil
	for _, args := range append(commands, []string{"agent"}, []string{"internal", "gateway", "x"}) {
		w.start(args...).exits(exitFailed, "needs Linux")
	}
}

func TestServeEndsWellOnASignal(t *testing.T) {
	r := newWorld(t).start("serve", "--listen", "127.0.0.2:1")
	r.sees("serving on 127.0.0.2:1")
	r.interrupt()
	r.exits(0)
}

func TestKubectlGetsItsArgumentsUntouched(t *testing.T) {
	w := newWorld(t)
	cache, bin := t.TempDir(), t.TempDir()
	check := func(want string) {
		t.Helper()
		cmd := exec.Command("/proc/self/exe", "kubectl", "--help", "--project", "a b", "--", "-o")
		cmd.Env = append(os.Environ(), asProgram+"=1", "WETDOCK_CACHE="+cache, "PATH="+bin)
		out, err := cmd.CombinedOutput()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 7 || string(out) != want+"|--help|--project|a b|--|-o|" {
			t.Errorf("got %q, %v", out, err)
		}
	}
	w.write(filepath.Join(bin, "kubectl"), "#!/bin/sh\nprintf '%s|' path \"$@\"; exit 7")
	check("path")
	dir := filepath.Join(cache, "kubernetes", "linux-"+runtime.GOARCH, "1.34.3")
	_ = os.MkdirAll(dir, 0o755)
	w.write(filepath.Join(dir, "kubectl"), "#!/bin/sh\nprintf '%s|' cache \"$@\"; exit 7")
	check("cache")
}

func TestLogsLoseControlCharactersOnATerminal(t *testing.T) {
	var out strings.Builder
	long := strings.Repeat("x", 100<<10)
	if _, err := copyPrintable(&out, strings.NewReader("a\x1b[2J\tb\r\n\u009b\u202e"+long)); err != nil || out.String() != "a[2J\tb\n"+long {
		t.Errorf("got %.40q, %v", out.String(), err)
	}
}
