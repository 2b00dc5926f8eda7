//go:build linux

package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
)

func TestWrongUsageIsRefusedBeforeAnythingIsDone(t *testing.T) {
	w := clitest.New(t)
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
		w.Start(strings.Fields(line)...).Exits(clierr.ExitUsage, want).PrintsOnly("")
	}
	w.WantWrites()
	if len(w.Host.Calls) > 0 {
		t.Errorf("the host was asked for %v", w.Host.Calls)
	}
}

func TestNoService(t *testing.T) {
	w := clitest.New(t)
	other := clitest.NewFakeService(t)
	w.Write(w.Home.ClientConfig(), strings.ReplaceAll(string(w.ClientConfig), w.URL, other.URL))
	w.Start("cluster", "list").Exits(clierr.ExitFailed, "is not the service that this client was set up for")
	other.Close()
	w.Start("cluster", "list").Exits(clierr.ExitFailed, "does not answer", "To start it, run: sudo WETDOCK_HOME=")
	w.Write(w.Home.ClientConfig(), "clusters: [")
	w.Start("cluster", "list").Exits(clierr.ExitFailed, "is damaged")
	_ = os.Remove(w.Home.ClientConfig())
	w.Start("kubeconfig").Exits(clierr.ExitFailed, "no service is set up")
	w.Start("version").Exits(0).Prints("wetdock 1.0.0")
}

func TestCompletion(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.AddCluster("prod")
	w.Put("machines", clitest.JoinedMachine("n1"))
	w.Start("__complete", "cluster", "status", "d").Exits(0).PrintsOnly("dev\n:4\n")
	w.Start("__complete", "node", "remove", "dev", "").Exits(0).PrintsOnly("n1\n:4\n")
	w.Start("__complete", "cluster", "status", "--project", "other", "").Exits(0).PrintsOnly(":4\n")
	w.Start("completion", "bash").Exits(0).Prints("__start_wetdock")
}

func TestHostCommandsNeedLinuxAndRoot(t *testing.T) {
	w := clitest.New(t)
	commands := [][]string{{"serve"}, {"down"}, {"up", "--listen", ":7443"}, {"node", "join", "s3cret"}, {"node", "leave"}}
	w.Root = false
	for _, args := range commands {
		if r := w.Start(args...).Exits(clierr.ExitFailed, "needs root", "sudo ", " "+args[0]); strings.Contains(r.String(), "s3cret") {
			t.Errorf("the token is shown:\n%s", r)
		}
	}
	w.Host = nil
	for _, args := range append(commands, []string{"agent"}, []string{"internal", "gateway", "x"}) {
		w.Start(args...).Exits(clierr.ExitFailed, "needs Linux")
	}
}
