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

// NeedHost refuses, before anything is done, what this process cannot do. The hint shows args.
func (a *App) NeedHost(what string, args []string) error {
	if a.Host == nil {
		return fmt.Errorf("%s needs Linux, and this is %s; here wetdock is only a client of a service elsewhere", what, runtime.GOOS)
	}
	if !a.Root {
		return fmt.Errorf("%s needs root; run:\n%s", what, SudoCommand(args))
	}
	return nil
}

func (a *App) StartHint() string {
	if a.Usual != "" { // Someone has signed in here, so the service is not theirs.
		return "Ask its operator, or connect to another with wetdock login."
	}
	if a.Installed {
		return "It runs on Kubernetes. With that cluster's kubeconfig, run: wetdock doctor -n " + installation.Namespace
	}
	if a.Host == nil {
		return "Start it on its Linux host, and connect to it with wetdock login."
	}
	return "To start it, run: " + SudoCommand([]string{"up"}) + "\nTo use someone else's: wetdock login"
}

// SudoCommand carries over what sudo would drop: wetdock's variables, and the PATH in which it was found.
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

// UntilStopped is for a command whose normal end is a signal.
func UntilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}
