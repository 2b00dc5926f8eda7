//go:build vm && linux

package vm

import (
	"os/exec"
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

// Unit tests see only the cgroups of the host that runs them. Here they meet systemd, with either layout.
func TestSandboxesUnderSystemd(t *testing.T) {
	payload := t.TempDir()
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		t.Fatal(err)
	}
	host.Run(t, "cp", busybox, payload)
	host.WithEnv("CGO_ENABLED=0").Run(t, "go", "test", "-C", rig.Checkout(t), "-c", "-o", payload+"/", "./internal/linux/cgroup",
		"./internal/linux/sandbox")

	for name, c := range map[string]struct {
		system
		unified, fileSystem string
	}{"debian-12": {server, "1", "cgroup2fs"}, "debian-12-hybrid": {server, "0", "tmpfs"}, "debian-13": {workstation, "1", "cgroup2fs"}} {
		t.Run(name, func(t *testing.T) {
			g := c.boot(t, payload, "systemd.unified_cgroup_hierarchy="+c.unified)
			g.expect("stat -fc %T /sys/fs/cgroup", c.fileSystem)
			g.run("sudo cp " + payloadDir + "/busybox /usr/local/bin")
			g.run("sudo " + payloadDir + "/cgroup.test")
			g.run("sudo " + payloadDir + "/sandbox.test")
			checkOutlivesItsUnitButNotTheHost(g)
			g.expect("sudo systemctl list-units --all --no-legend 'wetdock*'; find /sys/fs/cgroup -name 'wetdock*'", "")
		})
	}
}

func checkOutlivesItsUnitButNotTheHost(g *virtualMachine) {
	// The sandbox package's test binary also serves as a starter and an init.
	const (
		program = payloadDir + "/sandbox.test"
		spec    = `{"Name": "wetdock-kept", "Init": "` + program + `", "Kind": "machine",
			"Programs": [{"name": "deaf", "path": "/bin/sh", "args": ["-c", "trap \"\" TERM; exec sleep 3600"]}]}`
		startFromUnit = "sudo systemd-run --quiet --service-type=oneshot --unit=starter " + program + " ensure /var/kept '" + spec + "'"
		state         = "sudo systemctl show --value --property ActiveState starter.service wetdock-kept.scope | xargs"
	)
	g.run(startFromUnit)
	g.expect(state, "inactive active")
	g.reboot()
	g.expect(state, "inactive inactive")
	g.run(startFromUnit)
	g.expect(state, "inactive active")
	g.run("sudo " + program + " remove /var/kept")
}
