package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/service/single"
	"github.com/wetdock/wetdock/internal/service/single/frontdoor"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const backgroundFlag = "--log-to-file"

// serviceEnvironment returns the variables of the caller's environment that a service needs to find and fetch binaries.
func serviceEnvironment() map[string]string {
	env := agentapi.ProxyEnvironment()
	for _, name := range []string{"WETDOCK_CACHE", "GOPROXY", "SSL_CERT_FILE"} {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	if cache, ok := env["WETDOCK_CACHE"]; ok {
		env["WETDOCK_CACHE"], _ = filepath.Abs(cache)
	}
	env["PATH"] = strings.TrimPrefix(supervise.DefaultPath, "PATH=")
	for _, binary := range []string{"nft", "micromamba"} {
		if path, err := exec.LookPath(binary); err == nil && !strings.Contains(":"+env["PATH"]+":", ":"+filepath.Dir(path)+":") {
			env["PATH"] += ":" + filepath.Dir(path)
		}
	}
	return env
}

func startDetached(h home.Home, self string) (exited func() error, err error) {
	// This file receives what the service prints before its log is open, or when it crashes.
	output, err := os.Create(filepath.Join(h.Logs(), "service.out"))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(self, "serve", backgroundFlag)
	cmd.Dir = "/"
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"WETDOCK_HOME=" + string(h)}
	for name, value := range serviceEnvironment() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// A lock or pipe that the caller left open must not live as long as the service.
	_ = unix.CloseRange(3, ^uint(0), unix.CLOSE_RANGE_CLOEXEC)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() error {
		if pid, _ := unix.Wait4(cmd.Process.Pid, nil, unix.WNOHANG, nil); pid == 0 {
			return nil
		}
		text, _ := os.ReadFile(output.Name())
		return fmt.Errorf("the service did not start: %s", strings.TrimSpace(string(text)))
	}, nil
}

func startUnit(ctx context.Context, h home.Home, self string) (exited func() error, err error) {
	unit := systemd.Unit{
		Name: single.UnitName, Description: "wetdock, managed Kubernetes",
		Command: []string{self, "serve", backgroundFlag}, Env: serviceEnvironment(),
	}
	if _, err := systemd.Install(ctx, unit); err != nil {
		return nil, err
	}
	if err := systemd.Start(ctx, single.UnitName); err != nil {
		return nil, err
	}
	lastSeen := time.Now()
	return func() error {
		if _, running, _ := pidlock.Holder(h.Lock()); running {
			lastSeen = time.Now()
		}
		// Querying systemd is expensive, and unnecessary while the service holds its lock.
		if time.Since(lastSeen) < time.Second || systemd.Active(ctx, single.UnitName) {
			return nil
		}
		text, _ := exec.CommandContext(ctx, "journalctl", "--unit", single.UnitName,
			"--lines", "8", "--output", "cat", "--no-pager").Output()
		return fmt.Errorf("the service did not start: %s", strings.TrimSpace(string(text)))
	}, nil
}

// awaitReady returns once the endpoint answers, which is the last thing that a service starts.
func awaitReady(ctx context.Context, h home.Home, r settings.Settings, exited func() error) error {
	for answers := frontdoor.ServiceProbe(r, 5*time.Second); !answers(ctx); {
		if err := exited(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the service is still starting (see %s): %w", lifecycle.LogFile(h), ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func commandOf(pid int) []string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // A process that has just exited has no command line.
	return strings.Split(string(line), "\x00")
}
