//go:build vm && linux

// Package vm tests wetdock on an ordinary host: Debian under QEMU, with systemd, cgroup v2, ufw and strict rp_filter.
// Run it with make test-vm, which first builds the disks with ./prepare.
package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

const (
	// The two ends of the tap device. The disk has the same addresses.
	hostAddress  = "192.0.2.1"
	guestAddress = "192.0.2.2"
	// payloadDir is where the guest finds the files that a test brings.
	payloadDir = "/mnt"
	// stepTimeout limits one step under software emulation. It is longer than the --timeout given to wetdock.
	stepTimeout = 35 * time.Minute
)

func TestMain(m *testing.M) { nstest.Main(m) }

// host runs commands beside the virtual machine.
var host = rig.Tool{Env: os.Environ()}

// virtualMachine is a running virtual machine. Its disk is thrown away when the test ends.
type virtualMachine struct {
	t       *testing.T
	ssh     rig.Tool
	console string        // the file that holds its serial output
	off     chan struct{} // closed when QEMU has ended
	booted  bool
}

// system is a base disk.
type system string

const (
	// server runs the tests' own Kubernetes minor.
	server system = "debian-12"
	// workstation has Docker, AppArmor and login sessions, and runs the minor that a host with internet gets.
	workstation system = "debian-13"
)

func onEachSystem(t *testing.T, test func(*testing.T, system)) {
	for _, s := range []system{server, workstation} {
		t.Run(string(s), func(t *testing.T) { test(t, s) })
	}
}

// boot starts a virtual machine that has the content of the directory payload in payloadDir.
func (s system) boot(t *testing.T, payload string, kernelArgs ...string) *virtualMachine {
	t.Helper()
	base, dir := filepath.Join(rig.Cache(), "vm", string(s)), t.TempDir()
	if _, err := os.Stat(filepath.Join(base, "stamp")); err != nil {
		t.Fatalf("there is no base disk; run make test-vm: %v", err)
	}
	host.Run(t, "mkfs.ext4", "-q", "-O", "^has_journal", "-d", payload, filepath.Join(dir, "payload"), "4G")
	nstest.Self(t).Run("ip tuntap add vm mode tap; ip address add %s/24 dev vm; ip link set vm up", hostAddress)
	t.Cleanup(func() { nstest.Self(t).Run("ip link delete vm") })

	g := &virtualMachine{t: t, console: filepath.Join(dir, "console"), off: make(chan struct{})}
	g.ssh = host.With("ssh", "-F", "none", "-i", filepath.Join(base, "key"), "-o", "BatchMode=yes", "-o", "LogLevel=ERROR",
		"-o", "IdentityAgent=none", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
		"-o", "KexAlgorithms=curve25519-sha256", "-o", "ConnectTimeout=60", "-o", "ServerAliveInterval=30",
		"-o", "ServerAliveCountMax=10", "alice@"+guestAddress)
	g.powerOn(base, dir, kernelArgs)
	g.awaitBoot("")
	return g
}

func (g *virtualMachine) powerOn(base, dir string, kernelArgs []string) {
	g.t.Helper()
	qemu := exec.Command("qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64,+aes,+pclmulqdq,+ssse3,+sse4.1,+sse4.2,+popcnt",
		"-smp", "2", "-m", "6G", "-nodefaults", "-display", "none", "-serial", "file:"+g.console,
		"-kernel", filepath.Join(base, "kernel"), "-initrd", filepath.Join(base, "initrd"),
		"-append", "root=/dev/vda rw console=ttyS0 mitigations=off "+strings.Join(kernelArgs, " "),
		"-drive", "if=virtio,format=raw,snapshot=on,file="+filepath.Join(base, "disk"),
		"-drive", "if=virtio,format=raw,readonly=on,file="+filepath.Join(dir, "payload"),
		"-netdev", "tap,id=net,ifname=vm,script=no,downscript=no", "-device", "virtio-net-pci,netdev=net,romfile=",
		"-device", "virtio-rng-pci")
	qemu.Stderr = os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := qemu.Start(); err != nil {
		g.t.Fatal(err)
	}
	go func() {
		defer close(g.off)
		_ = qemu.Wait()
	}()
	g.t.Cleanup(func() {
		if g.t.Failed() {
			g.describe()
		}
		_ = qemu.Process.Kill()
		<-g.off
	})
}

// awaitBoot waits until a boot other than the given one is complete.
func (g *virtualMachine) awaitBoot(earlier string) {
	g.t.Helper()
	g.eventually(func() error {
		id, err := g.try("cat /proc/sys/kernel/random/boot_id")
		if err == nil && id == earlier {
			return errors.New("it has not rebooted")
		}
		return err
	})
	g.booted = true
	g.run("sudo systemctl is-system-running --wait || { sudo systemctl --failed; false; }; sudo mount -o ro /dev/vdb " + payloadDir)
}

func (g *virtualMachine) reboot() {
	g.t.Helper()
	id := g.run("cat /proc/sys/kernel/random/boot_id")
	g.booted = false
	_, _ = g.try("sudo systemctl reboot") // The connection may end before the command does.
	g.awaitBoot(id)
	// A unit that ignores the shutdown makes every reboot wait for systemd's timeout.
	g.expect("sudo journalctl -q -b -1 >/tmp/journal; grep 'wetdock.*timed out. Killing' /tmp/journal || true", "")
}

// try runs a script as the ordinary user, who has sudo. It stops at the first command that fails.
func (g *virtualMachine) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := g.ssh.Command(ctx, "set -e; "+script)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", script, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}

func (g *virtualMachine) run(script string) string {
	g.t.Helper()
	began := time.Now()
	out, err := g.try(script)
	if err != nil {
		g.t.Fatal(err)
	}
	first, _, _ := strings.Cut(script, "\n")
	g.t.Logf("%4.0f s  %.70s", time.Since(began).Seconds(), first)
	return out
}

func (g *virtualMachine) expect(script, want string) {
	g.t.Helper()
	if got := g.run(script); got != want {
		g.t.Fatalf("%s\n got: %s\nwant: %s", script, got, want)
	}
}

// eventually retries slowly, since each attempt takes CPU time from what it waits for.
func (g *virtualMachine) eventually(check func() error) {
	g.t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(began) > stepTimeout/2 {
			g.t.Fatalf("not within %v: %v", stepTimeout/2, err)
		}
		select {
		case <-g.off:
			g.t.Fatalf("QEMU has exited: %v", err)
		case <-time.After(min(time.Second+time.Since(began)/10, 15*time.Second)):
		}
	}
}

// describe logs what helps to understand a failure.
func (g *virtualMachine) describe() {
	g.t.Log(host.Try("tail", "-n", "25", g.console).Stdout)
	if !g.booted {
		return
	}
	r := g.ssh.Try(`exec 2>&1; sudo systemctl list-units --all 'wetdock*'; sudo journalctl -n 40 -u 'wetdock*'
		sudo journalctl -b -1 -n 40 -u 'wetdock*'; sudo dmesg | tail -n 15
		sudo find /var/lib/wetdock* -maxdepth 8 -name '*.log' ! -path '*/pods/*' -type f -exec tail -v -n 12 {} + | cut -c 1-400
		timeout 60 wetdock cluster status dev`)
	g.t.Log(r.Stdout, r.Stderr)
}
