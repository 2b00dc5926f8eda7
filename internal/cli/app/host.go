package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/installation"
)

// RequireHost fails unless this process runs on Linux as root. Call it before changing anything. Its hint repeats args with sudo.
func (a *App) RequireHost(what string, args []string) error {
	if a.Host == nil {
		return fmt.Errorf("%s needs Linux, and this is %s; here wetdock is only a client of a service elsewhere", what, runtime.GOOS)
	}
	if !a.IsRoot {
		return fmt.Errorf("%s needs root; run:\n%s", what, SudoCommand(args))
	}
	return nil
}

// StartHint returns the advice for a user whose service cannot be reached.
func (a *App) StartHint() string {
	if a.DefaultProject != "" { // A user has signed in here, so someone else operates the service.
		return "Ask its operator, or connect to another with wetdock login."
	}
	if a.OnKubernetes {
		return "It runs on Kubernetes. With that cluster's kubeconfig, run: wetdock doctor -n " + installation.Namespace
	}
	if a.Host == nil {
		return "Start it on its Linux host, and connect to it with wetdock login."
	}
	return "To start it, run: " + SudoCommand([]string{"up"}) + "\nTo use someone else's: wetdock login"
}

// SudoCommand formats a command line for sudo.
// It spells out what sudo would drop: wetdock's environment variables, and the path of this binary.
func SudoCommand(args []string) string {
	words := []string{"sudo"}
	for _, name := range []string{"WETDOCK_HOME", "WETDOCK_CACHE", "KUBECONFIG"} {
		if value := os.Getenv(name); value != "" {
			words = append(words, name+"="+output.ShellQuote(value))
		}
	}
	self, err := os.Executable()
	if err != nil || self == "/usr/bin/wetdock" {
		self = "wetdock"
	}
	words = append(words, output.ShellQuote(self))
	for _, arg := range args {
		words = append(words, output.ShellQuote(arg))
	}
	return strings.Join(words, " ")
}

// IgnoreInterrupt drops the error of a cancelled ctx, for commands that normally stop on a signal.
func IgnoreInterrupt(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}
