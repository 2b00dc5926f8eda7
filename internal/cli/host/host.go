// Package host declares the operations that need a Linux host, so that the commands also build for macOS and Windows.
// Package system implements them.
package host

import (
	"context"
	"io"
	"time"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/service/purge"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Host is what only a Linux host can do.
type Host interface {
	// Serve runs the service until ctx ends. Without log, it logs to a file in its home.
	Serve(ctx context.Context, o ServeOptions, log io.Writer) error
	// Up starts the service in the background unless it runs as wanted, and returns once it serves.
	Up(ctx context.Context, o UpOptions) (started bool, err error)
	// Down stops the service and all that it runs.
	Down(ctx context.Context, h home.Home, purge, system bool, progress func(string)) error
	// PurgeLosses tells what a purge would destroy that must be named. It needs no running service.
	PurgeLosses(ctx context.Context, h home.Home) (purge.Losses, error)
	// Rebuild puts a service back from a backup, for Up to start.
	Rebuild(ctx context.Context, o RebuildOptions) error
	// Move gives an installation the service of a backup.
	Move(ctx context.Context, o MoveOptions) error
	// Join makes this host a node.
	Join(ctx context.Context, o JoinOptions) error
	// Leave undoes Join.
	Leave(ctx context.Context, dir string, force bool, progress func(string)) error

	// Agent, FrontDoor, Gateway and Router are processes that wetdock starts itself. They run until ctx ends.
	Agent(ctx context.Context, dir string, log io.Writer) error
	FrontDoor(ctx context.Context, h home.Home) error
	Gateway(ctx context.Context, config string) error
	Router(ctx context.Context, dir string) error
	// StopMachines and StopPods are run by systemd, and end the pods gracefully if the host is shutting down.
	StopMachines(ctx context.Context, h home.Home) error
	StopPods(ctx context.Context, dir string) error
	// Component is the program of one of an installation's pods.
	Component(ctx context.Context, name string, args []string) error
}

// ServeOptions are a service's home and flags. An empty flag keeps what the home has recorded.
type ServeOptions struct {
	Home                                       home.Home
	Listen, Advertise, Domain, Network, Source string
	ConsoleCert, ConsoleKey                    string
	CertificateLife                            time.Duration
	Hosted                                     installation.Options
}

// UpOptions say how to start a service, and what its first cluster will need.
type UpOptions struct {
	ServeOptions
	System   bool // install a unit, where there is systemd
	Version  string
	Nodes    int
	Progress func(string)
}

// JoinOptions say how to join a cluster.
type JoinOptions struct {
	Dir, Token, Name   string
	Foreground, System bool
	Progress           func(string)
	Log                io.Writer
}

// MoveOptions say which service to move, and where to.
type MoveOptions struct {
	Kubeconfig string
	Store      userapi.BackupStore
	Keys, From string
	Confirm    func(consequence string) error
	Progress   func(string)
}

// RebuildOptions say which service to put back, from where.
type RebuildOptions struct {
	ServeOptions
	Store      userapi.BackupStore
	Keys, From string
	// KeysInHome is true if Keys are the home's own copy.
	KeysInHome bool
	RollBack   bool
	Progress   func(string)
}
