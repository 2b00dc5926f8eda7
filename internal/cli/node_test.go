//go:build linux

package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sys/unix"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// machine is a joined node of cluster dev that is connected and Ready.
func machine(node string) *v1.Machine {
	m := &v1.Machine{Spec: v1.MachineSpec{Cluster: "dev", NodeName: node, Type: v1.MachineJoined, Address: "10.208.4.2"}}
	m.Name, m.Labels = v1.MachineName("dev", node), map[string]string{v1.ClusterLabel: "dev"}
	m.Status.Tunnel = &v1.Tunnel{
		ConnectedSince: metav1.NewTime(time.Date(2020, 1, 2, 12, 3, 11, 0, time.Local)),
		RoundTrip:      metav1.Duration{Duration: 1420 * time.Microsecond},
	}
	m.Status.Agent.Version = "0.9.0"
	condition.Set(&m.Status.Conditions, 0, "fine")
	return m
}

// terminal returns one on which a person has typed text.
func terminal(t *testing.T, typed string) *os.File {
	keyboard := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	if err := unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	name := fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)))
	tty := must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() {
		keyboard.Close()
		tty.Close()
	})
	must(keyboard.WriteString(typed))
	return tty
}

func TestNodeList(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	up, down, foreign := machine("n1"), machine("n2"), machine("n3")
	up.Status.Agent.Paths = map[string]string{"a": "vxlan", "b": "relay", "c": "vxlan"}
	down.Status.Tunnel = nil
	condition.Set(&down.Status.Conditions, 0, "", condition.Pending(v1.ConditionTunnelConnected, "Down", "not connected\x1b[0m"))
	foreign.Labels[v1.ClusterLabel] = "prod"
	for _, m := range []*v1.Machine{up, down, foreign} {
		w.put("machines", m)
	}
	w.start("node", "list", "dev").exits(0).printsOnly(`NAME   TYPE     READY   ADDRESS      CONNECTED SINCE       ROUND TRIP   AGENT   PATH              MESSAGE
n1     Joined   yes     10.208.4.2   2020-01-02 12:03:11   1.4ms        0.9.0   relay:1,vxlan:2
n2     Joined   no      10.208.4.2   -                     -            0.9.0   -                 not connected[0m
`)
	w.start("node", "list", "dev", "-o", "json").exits(0).prints(`"items": [ { "kind": "Machine"`)
}

func TestRemoveAJoinedNode(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	m := machine("n1")
	condition.Set(&m.Status.Conditions, 0, "", condition.Pending(v1.ConditionNodeReady, "Draining", "pod web may not be evicted"))
	w.put("machines", m)
	w.start("node", "remove", "dev", "n9").exits(exitFailed, `no node "n9"`, "it has n1")
	r := w.start("node", "remove", "dev", "n1")
	r.sees("pod web may not be evicted")
	r.interrupt()
	r.exits(exitInterrupted, "--force")

	r = w.start("node", "remove", "dev", "n1", "--force")
	r.sees("Removing")
	if stored[v1.Machine](w.fakeService, "machines/default/dev.n1").Annotations[v1.ForceAnnotation] != "true" {
		t.Error("the machine is not marked")
	}
	w.drop("machines/default/dev.n1")
	r.exits(0).prints("wetdock node leave")
	w.wantWrites("DELETE machines/default/dev.n1", "PATCH machines/default/dev.n1", "DELETE machines/default/dev.n1")
}

func TestRemovingALocalNodeAsks(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	m := machine("n1")
	m.Spec.Type = v1.MachineLocal
	w.put("machines", m)
	w.start("node", "remove", "dev", "n1").exits(exitUsage, "add --yes")
	w.stdin = terminal(t, "\n")
	w.start("node", "remove", "dev", "n1").exits(exitFailed, "[y/N]", "nothing was changed")
	w.wantWrites()

	w.stdin = terminal(t, " Yes\n")
	r := w.start("node", "remove", "dev", "n1")
	r.sees("Removing")
	w.put("machines", m) // Its successor has the same name.
	r.exits(0).prints("takes its place")
}

func TestTokens(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	made := jointoken.New(randomid.New(), "127.0.0.1:7443", jointoken.Pin{}, time.Now().Add(time.Hour))
	w.endpoint.HandleFunc(userapi.RouteCreateToken, func(out http.ResponseWriter, r *http.Request) {
		var request userapi.TokenRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		_ = json.NewEncoder(out).Encode(userapi.TokenInfo{Token: "for-" + request.TTL.String(), CloudInit: "#cloud-config\n", Warnings: []string{"only loopback"}})
	})
	w.answer(userapi.RouteListTokens, userapi.TokenList{Items: []userapi.TokenInfo{{ID: made.ID}}})
	w.endpoint.HandleFunc(userapi.RouteRevokeToken, func(out http.ResponseWriter, r *http.Request) {
		if r.PathValue("id") != made.ID {
			http.Error(out, `{"message": "no such token"}`, http.StatusNotFound)
		}
	})
	w.start("node", "token", "dev").exits(0, "Warning: only loopback").printsOnly("for-1h0m0s\n")
	w.start("node", "token", "dev", "--ttl", "2d").exits(0).printsOnly("for-48h0m0s\n")
	w.start("node", "token", "dev", "--cloud-init").exits(0).printsOnly("#cloud-config\n")
	w.start("node", "token", "dev", "--list").exits(0).prints(made.ID)
	w.start("node", "token", "dev", "--revoke", made.ID).exits(0)
	w.start("node", "token", "dev", "--revoke", made.Reveal()+"\n").exits(0)
	w.start("node", "token", "dev", "--revoke", "aaaaaaaaaa").exits(exitFailed, "no such token")
}

func TestJoinTakesItsTokenFromStandardInput(t *testing.T) {
	w := newWorld(t)
	w.start("node", "join", "-").exits(exitFailed, "holds no token")
	w.stdin = strings.NewReader(strings.Repeat("x", maxTokenInput+1))
	w.start("node", "join", "-").exits(exitFailed, "too long")
	w.stdin = strings.NewReader("abc")
	w.start("node", "join", "-", "--name", "n1", "--foreground").exits(0)
	w.start("node", "leave", "--yes").exits(0)
	if o := w.host.calls[0].(JoinOptions); o.Token != "abc" || o.Name != "n1" || !o.Foreground || o.System || o.Dir != w.host.calls[1] {
		t.Errorf("calls = %+v", w.host.calls)
	}
}

func TestImageLoadWaitsForTheConnectedNodes(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.endpoint.HandleFunc(userapi.RouteLoadImage, func(out http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		image, c := v1.Image{SHA256: string(content), Names: []string{"shop:1"}, Serial: 7}, stored[v1.Cluster](w.fakeService, "clusters/default/dev")
		if image.SHA256 == "good" { // The service has already dropped any other.
			c.Status.Images = append(c.Status.Images, image)
			w.put("clusters", c)
		}
		_ = json.NewEncoder(out).Encode(image)
	})
	online, offline := machine("n1"), machine("n2")
	offline.Status.Tunnel = nil
	w.put("machines", online)
	w.put("machines", offline)

	r := w.start("image", "load", "dev", w.file("good"))
	r.sees("importing on n1\n")
	online.Status.Agent.Images, online.Status.Agent.ImageErrors = []string{"good"}, map[string]string{"bad": "disk full"}
	w.put("machines", online)
	r.exits(0, "on their return: n2").prints("Loaded shop:1 on 1 node")

	online.Status.Agent.ImageSerial = 6 // Its report is about an earlier load of the same archive.
	w.put("machines", online)
	r = w.start("image", "load", "dev", w.file("good"))
	r.sees("importing on n1\n")
	online.Status.Agent.ImageSerial = 7
	w.put("machines", online)
	r.exits(0).prints("Loaded shop:1 on 1 node")

	w.stdin = strings.NewReader("bad")
	w.start("image", "load", "dev", "-").exits(exitFailed, "on n1: disk full")
	w.start("image", "load", "dev", w.file("forgotten")).exits(exitFailed, "shop:1 is not loaded").printsOnly("")
	w.stdin = iotest.ErrReader(io.ErrUnexpectedEOF)
	w.start("image", "load", "dev", "-").exits(exitFailed, "load standard input: unexpected EOF")
	w.start("image", "load", "dev", "absent.tar").exits(exitFailed, "no file")
}
