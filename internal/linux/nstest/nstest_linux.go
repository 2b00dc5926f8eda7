// Package nstest gives tests network namespaces of their own, with no route out.
package nstest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/netns"
)

const marker = "WETDOCK_TEST_ISOLATED"

// Main is the body of a TestMain: it runs the package's tests in a new network namespace.
func Main(m *testing.M) {
	Isolate()
	os.Exit(m.Run())
}

// Isolate re-executes the binary in a new network namespace with only loopback, and returns only in that new process.
func Isolate() {
	if os.Getenv(marker) != "" {
		os.Unsetenv(marker)
		if out, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "bring loopback up: %v: %s\n", err, out)
			os.Exit(1)
		}
		return
	}
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = os.Args
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "these tests make network namespaces and need root; run make test: %v\n", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Host is a network namespace that stands for one machine.
type Host struct {
	t   testing.TB
	PID int // of a process in the namespace
}

// Self is the namespace that the test runs in.
func Self(t testing.TB) *Host { return &Host{t: t, PID: os.Getpid()} }

// NewHost creates a namespace with loopback up, which is deleted when the test ends.
func NewHost(t testing.TB) *Host {
	t.Helper()
	// The holder exits when its input closes, even if the test is killed.
	holder := exec.Command("cat")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, err := holder.StdinPipe()
	if err == nil {
		err = holder.Start()
	}
	if err != nil {
		t.Fatalf("make a network namespace: %v", err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = holder.Wait()
	})
	h := &Host{t: t, PID: holder.Process.Pid}
	h.Run("ip link set lo up")
	return h
}

// Path names the namespace for setns and nsenter.
func (h *Host) Path() string { return fmt.Sprintf("/proc/%d/ns/net", h.PID) }

// Command prepares a program to run in the namespace.
func (h *Host) Command(name string, args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + h.Path(), name}, args...)...)
}

// Run runs a shell script in the namespace, and fails the test if any line of it fails.
func (h *Host) Run(format string, args ...any) string {
	h.t.Helper()
	script := fmt.Sprintf(format, args...)
	out, err := h.Command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Connect joins two hosts with a veth pair. An address, in CIDR form, may be empty.
func (h *Host) Connect(link, addr string, peer *Host, peerLink, peerAddr string) {
	h.t.Helper()
	h.Run("ip link add %s type veth peer name %s netns %d", link, peerLink, peer.PID)
	h.linkUp(link, addr)
	peer.linkUp(peerLink, peerAddr)
}

func (h *Host) linkUp(link, addr string) {
	h.t.Helper()
	if addr != "" {
		h.Run("ip address add %s dev %s", addr, link)
	}
	h.Run("ip link set %s up", link)
}

// Listen opens a TCP listener in the namespace, until the test ends.
func (h *Host) Listen(addr string) net.Listener {
	h.t.Helper()
	var l net.Listener
	if err := netns.Do(h.Path(), func() (err error) { l, err = net.Listen("tcp", addr); return err }); err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { l.Close() })
	return l
}

// Dial connects from the namespace to a numeric address.
func (h *Host) Dial(ctx context.Context, network, addr string) (c net.Conn, err error) {
	err = netns.Do(h.Path(), func() (err error) { c, err = new(net.Dialer).DialContext(ctx, network, addr); return err })
	return c, err
}

// Eventually fails the test unless check succeeds within timeout.
func Eventually(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("not within %v: %v", timeout, err)
		}
		time.Sleep(pause)
	}
}
