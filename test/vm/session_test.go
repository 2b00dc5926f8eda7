//go:build vm && linux

package vm

import (
	"path/filepath"
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

// This is how a developer runs make test. A login session's slice lacks cgroup controllers that nodes need.
func TestAJoinTestPassesInALoginSession(t *testing.T) {
	payload := t.TempDir()
	host.WithEnv("CGO_ENABLED=0").Run(t, "go", "test", "-C", rig.Checkout(t), "-tags", "e2e", "-c", "-o", payload+"/", "./test/e2e")
	host.Run(t, "env", "-C", rig.Checkout(t), "cp", "-r", "--parents", "go.mod", "bin", "libexec", "hack/isolate", payload)
	host.Run(t, "mv", server.addKubernetes(t, payload), filepath.Join(payload, "tests"))

	g := workstation.boot(t, payload)
	g.expect("grep -o 'session-.*scope' /proc/self/cgroup | wc -l; grep -c cpuset /sys/fs/cgroup/user.slice/user-$(id -u).slice/cgroup.controllers || true", "1\n0")
	g.run("sudo mkdir /var/cache/wetdock; sudo cp -r " + payloadDir + "/tests /var/cache/wetdock")
	t.Log(g.run("cd " + payloadDir + "; sudo hack/isolate ./e2e.test -test.v -patience 15m -test.run TestJoinedMachineLimitsItsPods"))
}
