//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/test/rig"
)

// office is the private network 192.168.1.0/24, behind a NAT that lets nothing in.
type office struct{ router *nstest.Host }

// newOffice connects an office to the host's internet. Each has its own number.
func (h *host) newOffice(t *testing.T, number int) office {
	t.Helper()
	o := office{nstest.NewHost(t)}
	link, near := fmt.Sprint("office", number), fmt.Sprintf("198.51.100.%d", 4*number+1)
	h.internet.Connect(link, near+"/30", o.router, "wan", fmt.Sprintf("198.51.100.%d/30", 4*number+2))
	t.Cleanup(func() { h.internet.Run("ip link del %s", link) })
	o.router.Run(`ip route add default via %s; echo 1 >/proc/sys/net/ipv4/ip_forward
ip link add lan type bridge; ip address add 192.168.1.1/24 dev lan; ip link set lan up
nft -f - <<END
table ip office {
	chain out { type nat hook postrouting priority srcnat; oifname wan masquerade random; }
	chain in { type filter hook prerouting priority filter; iifname wan ct state != { established, related } drop; }
}
END`, near)
	return o
}

// addChain adds an nftables chain to the office's router until lift is called, or the test ends.
func (o office) addChain(t *testing.T, chain string) (lift func()) {
	t.Helper()
	router, table := rig.NetworkOf(t, o.router.PID), "ip test"+randomid.New()
	router.Run("nft -f - <<END\ntable %s {\nchain rules { %s; }\n}\nEND", table, chain)
	lift = func() { router.Run("nft 'add table %[1]s; delete table %[1]s'", table) }
	t.Cleanup(lift)
	return lift
}

// computer is a Linux machine in an office. It shares the test's kernel, so it is a sandbox like a local machine's.
type computer struct {
	name    string
	box     sandbox.Sandbox
	spec    sandbox.Spec
	pid     int      // of its init
	files   string   // a directory that it sees at /test
	env     rig.Tool // runs a short command inside
	wetdock rig.Tool
}

const (
	computerWetdock = "/opt/wetdock"
	computerHome    = "WETDOCK_HOME=/var/lib/agent"
)

func (o office) newComputer(t *testing.T, name, address string) *computer {
	t.Helper()
	dir, err := os.MkdirTemp("", "wetdock-test-")
	must(t, err)
	binary := rig.Built(t, "bin/wetdock")
	m := &computer{name: name, box: sandbox.Sandbox{Dir: filepath.Join(dir, "sandbox")}, files: filepath.Join(dir, "files")}
	m.spec = sandbox.Spec{
		Name: "wetdock-test-" + randomid.New(), Init: binary, Kind: sandbox.Machine, Hostname: name,
		Mounts: []sandbox.Mount{{Source: binary, Target: computerWetdock, ReadOnly: true}, {Source: m.files, Target: "/test"}},
	}
	must(t, os.Mkdir(m.files, 0o700))
	state, err := m.box.Ensure(t.Context(), m.spec)
	must(t, err)
	m.pid = state.PID
	// If the test is killed, the cgroup's name proves that the process is still this one.
	rig.Finally(t, rig.Tool{}, `if grep -qs "$1" /proc/$2/cgroup; then kill -9 $2; fi; rm -rf --one-file-system "$3"`, m.spec.Name,
		strconv.Itoa(m.pid), dir)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("computer %s:\n%s", name, rig.LogTails(m.box.Dir))
		}
		must(t, m.box.Remove(context.Background()))
	})

	m.env = rig.Tool{Argv: []string{"nsenter", "--all", fmt.Sprint("--target=", m.pid)}, Env: []string{supervise.DefaultPath, computerHome}}
	m.wetdock = m.env.With(computerWetdock)
	network := rig.NetworkOf(t, m.pid)
	o.router.Connect(name, "", network, "eth0", address+"/24")
	o.router.Run("ip link set %s master lan", name)
	network.Run("ip route add default via 192.168.1.1")
	return m
}

// launch makes the computer's init run a script once, in place of the previous script.
func (m *computer) launch(t *testing.T, script string, env ...string) {
	t.Helper()
	spec := m.spec
	spec.Programs = []supervise.Program{{
		Name: "agent", Path: "/bin/sh", Env: append(env, computerHome),
		Args: []string{"-c", "mkdir /test/" + randomid.New() + " 2>/dev/null || exec sleep infinity; " + script},
	}}
	_, err := m.box.Ensure(context.Background(), spec)
	must(t, err)
}

// writeFile puts a file into the computer, and returns its path there.
func (m *computer) writeFile(t *testing.T, name, text string) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(m.files, name), []byte(text), 0o600))
	return "/test/" + name
}

// state describes the computer's network, mounts, files and processes.
func (m *computer) state(t *testing.T) []string {
	t.Helper()
	state := strings.Split(m.env.Run(t, "sh", "-c",
		networkState+"; cut -d' ' -f5 /proc/self/mountinfo; find / /run /usr/local /usr/libexec -xdev ! -path '/test/*' | sort"), "\n")
	for _, pid := range rig.ProcessTree(m.pid)[1:] {
		if args := rig.Args(pid); !strings.Contains(strings.Join(args, " "), "sleep infinity") {
			state = append(state, strings.Join(args, " "))
		}
	}
	return state
}

// agents lists the agent processes in a machine.
func agents(init int) (pids []int) {
	for _, pid := range rig.ProcessTree(init) {
		if args := rig.Args(pid); len(args) > 1 && args[1] == "agent" {
			pids = append(pids, pid)
		}
	}
	return pids
}
