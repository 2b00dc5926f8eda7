// Command wetdock is a managed Kubernetes service that you run yourself.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/cli"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/iostreams"
	"github.com/wetdock/wetdock/internal/cli/system"
)

func main() {
	// A sandbox's init handles signals itself.
	if code, ran := system.SandboxInit(os.Args[1:]); ran {
		os.Exit(code)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	a := &app.App{
		Program: os.Args[0],
		Version: version.String(),
		Streams: iostreams.Streams{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr},
		IsRoot:  os.Geteuid() == 0,
		Host:    system.New(),
	}
	os.Exit(cli.Run(ctx, a, os.Args[1:]))
}
