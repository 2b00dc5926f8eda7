//go:build linux

package nodecmd_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/signin"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestNodeList(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	up := clitest.JoinedMachine("n1")
	down := clitest.JoinedMachine("n2")
	foreign := clitest.JoinedMachine("n3")
	up.Status.Agent.Paths = map[string]string{"a": "vxlan", "b": "relay", "c": "vxlan"}
	down.Status.Tunnel = nil
	condition.Set(&down.Status.Conditions, 0, "", condition.Pending(v1.ConditionTunnelConnected, "Down", "not connected\x1b[0m"))
	foreign.Labels[v1.ClusterLabel] = "prod"
	for _, m := range []*v1.Machine{up, down, foreign} {
		w.Put("machines", m)
	}
	w.Start("node", "list", "dev").Exits(0).
		PrintsOnly(`NAME   TYPE     READY   ADDRESS      CONNECTED SINCE       ROUND TRIP   AGENT   PATH              MESSAGE
n1     Joined   yes     10.208.4.2   2020-01-02 12:03:11   1.4ms        0.9.0   relay:1,vxlan:2
n2     Joined   no      10.208.4.2   -                     -            0.9.0   -                 not connected[0m
`)
	w.Start("node", "list", "dev", "-o", "json").Exits(0).Prints(`"items": [ { "kind": "Machine"`)
}

func TestRemoveAJoinedNode(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	m := clitest.JoinedMachine("n1")
	condition.Set(&m.Status.Conditions, 0, "", condition.Pending(v1.ConditionNodeReady, "Draining", "pod web may not be evicted"))
	w.Put("machines", m)
	w.Start("node", "remove", "dev", "n9").Exits(clierr.ExitFailed, `no node "n9"`, "it has n1")
	r := w.Start("node", "remove", "dev", "n1")
	r.AwaitStderr("pod web may not be evicted")
	r.Interrupt()
	r.Exits(clierr.ExitInterrupted, "--force")

	r = w.Start("node", "remove", "dev", "n1", "--force")
	r.AwaitStderr("Removing")
	if clitest.Stored[v1.Machine](w.FakeService, "machines/default/dev.n1").Annotations[v1.ForceAnnotation] != "true" {
		t.Error("the machine is not marked")
	}
	w.Drop("machines/default/dev.n1")
	r.Exits(0).Prints("wetdock node leave")
	w.WantWrites("DELETE machines/default/dev.n1", "PATCH machines/default/dev.n1", "DELETE machines/default/dev.n1")
}

func TestRemovingALocalNodeAsks(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	m := clitest.JoinedMachine("n1")
	m.Spec.Type = v1.MachineLocal
	w.Put("machines", m)
	w.Start("node", "remove", "dev", "n1").Exits(clierr.ExitUsage, "add --yes")
	w.Stdin = clitest.Terminal(t, "\n")
	w.Start("node", "remove", "dev", "n1").Exits(clierr.ExitFailed, "[y/N]", "nothing was changed")
	w.WantWrites()

	w.Stdin = clitest.Terminal(t, " Yes\n")
	r := w.Start("node", "remove", "dev", "n1")
	r.AwaitStderr("Removing")
	w.Put("machines", m) // Its successor has the same name.
	r.Exits(0).Prints("takes its place")
}

func TestTokens(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	made := jointoken.New(randomid.New(), "127.0.0.1:7443", jointoken.Pin{}, time.Now().Add(time.Hour))
	w.Endpoint.HandleFunc(userapi.RouteCreateToken, func(out http.ResponseWriter, r *http.Request) {
		var request userapi.TokenRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		_ = json.NewEncoder(out).
			Encode(userapi.TokenInfo{Token: "for-" + request.TTL.String(), CloudInit: "#cloud-config\n", Warnings: []string{"only loopback"}})
	})
	w.Answer(userapi.RouteListTokens, userapi.TokenList{Items: []userapi.TokenInfo{{ID: made.ID}}})
	w.Endpoint.HandleFunc(userapi.RouteRevokeToken, func(out http.ResponseWriter, r *http.Request) {
		if r.PathValue("id") != made.ID {
			http.Error(out, `{"message": "no such token"}`, http.StatusNotFound)
		}
	})
	w.Start("node", "token", "dev").Exits(0, "Warning: only loopback").PrintsOnly("for-1h0m0s\n")
	w.Start("node", "token", "dev", "--ttl", "2d").Exits(0).PrintsOnly("for-48h0m0s\n")
	w.Start("node", "token", "dev", "--cloud-init").Exits(0).PrintsOnly("#cloud-config\n")
	w.Start("node", "token", "dev", "--list").Exits(0).Prints(made.ID)
	w.Start("node", "token", "dev", "--revoke", made.ID).Exits(0)
	w.Start("node", "token", "dev", "--revoke", made.Reveal()+"\n").Exits(0)
	w.Start("node", "token", "dev", "--revoke", "aaaaaaaaaa").Exits(clierr.ExitFailed, "no such token")
}

func TestJoinTakesItsTokenFromStandardInput(t *testing.T) {
	w := clitest.New(t)
	w.Start("node", "join", "-").Exits(clierr.ExitFailed, "holds no token")
	w.Stdin = strings.NewReader(strings.Repeat("x", signin.MaxTokenInput+1))
	w.Start("node", "join", "-").Exits(clierr.ExitFailed, "too long")
	w.Stdin = strings.NewReader("abc")
	w.Start("node", "join", "-", "--name", "n1", "--foreground").Exits(0)
	w.Start("node", "leave", "--yes").Exits(0)
	if o := w.Host.Calls[0].(host.JoinOptions); o.Token != "abc" || o.Name != "n1" || !o.Foreground || o.System || o.Dir != w.Host.Calls[1] {
		t.Errorf("calls = %+v", w.Host.Calls)
	}
}
