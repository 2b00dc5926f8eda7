//go:build linux

package doctorcmd_test

import (
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire"
)

func TestWaitAndDoctorRefuseBadUsage(t *testing.T) {
	w := clitest.New(t)
	for args, want := range map[string]string{
		"wait":                            "specify what to wait for",
		"wait web":                        "TYPE/NAME",
		"wait service/web --all":          "only one of",
		"wait -l a=(":                     "not a valid selector",
		"wait --all --fail-fast":          "needs a command",
		"wait --":                         "a command must follow",
		"wait --all -- true":              "only -n and -l",
		"wait --all --grace -1s":          "cannot be negative",
		"wait --all -n Shop":              `try "shop"`,
		"wait --all":                      "no cluster is configured",
		"wait -f absent.yaml":             "absent.yaml",
		"wait -f -":                       "nothing to wait for",
		"wait -- no-such-tool":            "no-such-tool",
		"doctor -A service/web":           "use -n",
		"doctor --kubeconfig absent.yaml": "absent.yaml",
	} {
		t.Run(args, func(t *testing.T) {
			r := w.Start(strings.Fields(args)...)
			r.T = t
			r.Exits(clierr.ExitUsage, want).PrintsOnly("")
		})
	}
}

func TestDoctorAddsWhatTheServiceKnows(t *testing.T) {
	w := clitest.New(t)
	id := randomid.New()
	w.AddCluster("dev")
	c := clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev")
	c.Status.ID = id
	w.Put("clusters", c)
	w.Advance("default/dev", append(clitest.DoneSteps(1), condition.Stalled(v1.ClusterSteps()[1], "Full", "etcd's disk is full"))...)
	w.Write(w.Kubeconfig, string(clitest.KubeconfigOf("dev", &clientcmdapi.Cluster{
		Server: "https://127.0.0.1:1", TLSServerName: wire.DoorAPI.Name(id, "example.test"),
	}, &clientcmdapi.AuthInfo{Token: "t"})))
	w.Start("doctor").Exits(clierr.ExitUsage, "cannot reach the cluster at https://127.0.0.1:1",
		"etcd's disk is full", "wetdock cluster status dev")
	w.Start("doctor", "--context", "deb").Exits(clierr.ExitUsage, "did you mean dev?")
}
