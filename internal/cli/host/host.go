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

// Host provides the operations that work only on Linux.
type Host interface {
	// Serve runs the service until ctx is cancelled. If log is nil, the service logs to a file in its home.
	Serve(ctx context.Context, o ServeOptions, log io.Writer) error
	// Up starts the service in the background, unless it already runs with these options. It returns once the service answers.
	Up(ctx context.Context, o UpOptions) (started bool, err error)
	// Down stops the service and all that it runs.
	Down(ctx context.Context, h home.Home, purge, system bool, progress func(string)) error
	// PurgeLosses returns what a purge would destroy and the user must name explicitly. It needs no running service.
	PurgeLosses(ctx context.Context, h home.Home) (purge.Losses, error)
	// Rebuild restores a service from a backup. Up then starts it.
	Rebuild(ctx context.Context, o RebuildOptions) error
	// Move restores the service in a backup to an installation.
	Move(ctx context.Context, o MoveOptions) error
	// Join makes this host a node.
	Join(ctx context.Context, o JoinOptions) error
	// Leave undoes Join.
	Leave(ctx context.Context, dir string, force bool, progress func(string)) error

	// Agent, FrontDoor, Gateway and Router are processes that wetdock starts itself. They run until ctx is cancelled.
	Agent(ctx context.Context, dir string, log io.Writer) error
	FrontDoor(ctx context.Context, h home.Home) error
	Gateway(ctx context.Context, config string) error
	Router(ctx context.Context, dir string) error
	// systemd runs StopMachines and StopPods. They stop the pods gracefully if the host is shutting down.
	StopMachines(ctx context.Context, h home.Home) error
	StopPods(ctx context.Context, dir string) error
	// Component runs the main process of one of an installation's pods.
	Component(ctx context.Context, name string, args []string) error
}

// ServeOptions are a service's home and flags. An empty flag keeps the value that is stored in the home.
type ServeOptions struct {
	Home                                       home.Home
	Listen, Advertise, Domain, Network, Source string
	ConsoleCert, ConsoleKey                    string
	CertificateLife                            time.Duration
	Hosted                                     installation.Options
}

// UpOptions describe how to start a service, and what its first cluster will need.
type UpOptions struct {
	ServeOptions
	System   bool // install a unit, where there is systemd
	Version  string
	Nodes    int
	Progress func(string)
}

// JoinOptions describe how to join a cluster.
type JoinOptions struct {
	Dir, Token, Name   string
	Foreground, System bool
	Progress           func(string)
	Log                io.Writer
}

// MoveOptions describe which service to move, and its destination.
type MoveOptions struct {
	Kubeconfig string
	Store      userapi.BackupStore
	Keys, From string
	Confirm    func(consequence string) error
	Progress   func(string)
}

// RebuildOptions describe which service to restore, and from which store.
type RebuildOptions struct {
	ServeOptions
	Store      userapi.BackupStore
	Keys, From string
	// KeysInHome is true if Keys are the home's own copy.
	KeysInHome bool
	RollBack   bool
	Progress   func(string)
}
