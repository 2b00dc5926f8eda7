package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

// Tests point these elsewhere.
var (
	unitDir = "/etc/systemd/system"
	envDir  = "/etc/wetdock"
)

// Booted reports whether systemd is this host's init.
func Booted() bool {
	info, err := os.Stat("/run/systemd/system")
	return err == nil && info.IsDir()
}

// Install writes and enables a unit, but does not start it. changed reports that a running unit needs a restart.
func Install(ctx context.Context, u Unit) (changed bool, err error) {
	f, err := filesOf(u.Name)
	if err = errors.Join(err, u.check()); err != nil {
		return false, err
	}
	text, environment := u.text(f.env), u.environment()
	oldText, err := os.ReadFile(f.unit)
	if err == nil && !bytes.HasPrefix(oldText, []byte(header)) {
		return false, fmt.Errorf("%s is masked, or was not written by wetdock; remove it, or set WETDOCK_HOME to run without a unit", f.unit)
	}
	oldEnvironment, _ := os.ReadFile(f.env)
	changed = string(oldText) != text || string(oldEnvironment) != environment

	// The environment file is found through the unit file, so the unit file is written first and removed last.
	if err := atomicfile.Write(f.unit, []byte(text), 0o644); err != nil {
		return false, err
	}
	if environment == "" {
		err = f.removeEnv()
	} else {
		err = atomicfile.Write(f.env, []byte(environment), 0o600)
	}
	if err != nil {
		return changed, err
	}
	// Check with systemd even if the files were right: an earlier call may have been interrupted before the reload.
	state, err := systemctl(ctx, "show", "--property=UnitFileState,NeedDaemonReload", f.name)
	if err == nil && (changed || strings.Contains(state, "NeedDaemonReload=yes")) {
		_, err = systemctl(ctx, "daemon-reload")
	}
	if err == nil && !strings.Contains(state, "UnitFileState=enabled\n") {
		_, err = systemctl(ctx, "enable", f.name)
	}
	return changed, err
}

// Start starts a unit unless it runs.
func Start(ctx context.Context, name string) error { return launch(ctx, "start", name) }

// Restart stops a unit if it runs, and starts it.
func Restart(ctx context.Context, name string) error { return launch(ctx, "restart", name) }

// Stop stops a unit until the next boot. A unit that is not installed counts as stopped.
func Stop(ctx context.Context, name string) error { return ifInstalled(ctx, "stop", name) }

// Disable keeps a unit from starting at boot, and does not stop it. A unit that is not installed counts as disabled.
func Disable(ctx context.Context, name string) error { return ifInstalled(ctx, "disable", name) }

// Uninstall stops a unit and removes its files. It may be repeated.
func Uninstall(ctx context.Context, name string) error { return uninstall(ctx, name) }

// UninstallSelf is Uninstall for the unit's own process. That process gets SIGTERM, must survive it, and is not restarted.
func UninstallSelf(ctx context.Context, name string) error { return uninstall(ctx, name, "--no-block") }

func uninstall(ctx context.Context, name string, flags ...string) error {
	f, err := filesOf(name)
	if err != nil || !Installed(name) {
		return err
	}
	if _, err := systemctl(ctx, append([]string{"disable", "--now", f.name}, flags...)...); err != nil {
		return err
	}
	_, _ = systemctl(ctx, "reset-failed", f.name) // This fails unless the unit had failed.
	if err := errors.Join(f.removeEnv(), f.removeHook(ctx, flags)); err != nil {
		return err
	}
	if err := os.Remove(f.unit); err != nil {
		return err
	}
	_, err = systemctl(ctx, "daemon-reload")
	return err
}

// Installed reports whether wetdock wrote a unit of this name. It needs no privileges.
func Installed(name string) bool {
	f, err := filesOf(name)
	if err != nil {
		return false
	}
	text, _ := os.ReadFile(f.unit)
	return bytes.HasPrefix(text, []byte(header))
}

// Active reports whether a unit runs.
func Active(ctx context.Context, name string) bool {
	f, err := filesOf(name)
	if err == nil {
		_, err = systemctl(ctx, "is-active", "--quiet", f.name)
	}
	return err == nil
}

func launch(ctx context.Context, verb, name string) error {
	f, err := filesOf(name)
	if err != nil {
		return err
	}
	if _, err := systemctl(ctx, verb, f.name); err != nil {
		return fmt.Errorf("%w; see journalctl -u %s", err, f.name)
	}
	return nil
}

func ifInstalled(ctx context.Context, verb, name string) error {
	f, err := filesOf(name)
	if err == nil && Installed(name) {
		_, err = systemctl(ctx, verb, f.name)
	}
	return err
}

type files struct{ name, unit, env string }

func filesOf(name string) (files, error) {
	base := strings.TrimSuffix(name, ".service")
	if !namePattern.MatchString(base) {
		return files{}, fmt.Errorf("%q is not a valid unit name", name)
	}
	name = base + ".service"
	return files{name, filepath.Join(unitDir, name), filepath.Join(envDir, base+".env")}, nil
}

func (f files) removeEnv() error {
	err := os.Remove(f.env)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_ = os.Remove(envDir) // The directory stays if it holds anything else.
	return err
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "systemctl", append([]string{"--no-ask-password"}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return string(out), nil
}
