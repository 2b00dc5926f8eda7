package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/supervise"
)

// sandboxDir is the sandbox's directory, reached through its descriptor because the init's root may not contain it.
var sandboxDir = "/proc/self/fd/" + strconv.Itoa(dirFD)

// Main is a sandbox's init. It takes the arguments after `internal sandbox`, and returns when told to stop.
func Main(args []string) error {
	if kind, err := unix.GetsockoptInt(socketFD, unix.SOL_SOCKET, unix.SO_TYPE); err != nil || kind != unix.SOCK_STREAM || len(args) == 0 {
		return errors.New("only wetdock itself can start a sandbox's init")
	}
	starter := os.NewFile(socketFD, "starter")
	resumed := args[len(args)-1] == resumeArg && len(args) > 1
	if !resumed {
		if _, err := io.ReadFull(starter, make([]byte, 1)); err != nil {
			return fmt.Errorf("the starter has given up: %w", err)
		}
	}
	in, err := newInit(resumed)
	answer := ready
	if err != nil {
		answer = err.Error()
	}
	_, _ = starter.WriteString(answer) // If the starter has died, its successor finds the status file.
	starter.Close()
	if err != nil {
		return err
	}
	return in.run()
}

// initProcess runs the desired programs and reports their status.
type initProcess struct {
	supervisor *supervise.Supervisor
	revision   string
	// Each channel wakes run, and none is ever closed.
	changed            chan struct{}
	reload, stop, died chan os.Signal
}

func newInit(resumed bool) (*initProcess, error) {
	var st sandboxState
	if ok, err := load(sandboxDir, stateFile, &st); !ok {
		return nil, errors.Join(errors.New("the init cannot read its state file"), err)
	}
	if err := setUp(st, resumed); err != nil {
		return nil, err
	}
	in := &initProcess{
		changed: make(chan struct{}, 1),
		reload:  make(chan os.Signal, 1), stop: make(chan os.Signal, 1), died: make(chan os.Signal, 1),
	}
	signal.Notify(in.reload, syscall.SIGHUP)
	signal.Notify(in.stop, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(in.died, syscall.SIGCHLD)
	in.supervisor = supervise.New(filepath.Join(sandboxDir, logsDir), func() {
		select {
		case in.changed <- struct{}{}:
		default:
		}
	})
	if st.Spec.Kind == Plane {
		in.supervisor.Confine = confineTo(uint32(st.Spec.User))
	}
	if err := in.loadPrograms(); err != nil {
		return nil, err
	}
	return in, in.saveStatus()
}

func (in *initProcess) run() error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- in.supervisor.Run(ctx) }()
	var retry <-chan time.Time
	for {
		select {
		case err := <-done:
			return err
		case <-in.stop:
			cancel()
			continue
		case <-in.died:
			in.supervisor.ReapOrphans()
			continue
		case <-in.reload:
			if err := in.loadPrograms(); err != nil {
				slog.Error("keeping the current programs", "error", err)
			}
		case <-in.changed:
		case <-retry:
		}
		if in.saveStatus() != nil {
			retry = time.After(time.Second) // The disk may be full.
		}
	}
}

func (in *initProcess) loadPrograms() error {
	var desired desiredPrograms
	if ok, err := load(sandboxDir, programsFile, &desired); !ok {
		return errors.Join(errors.New("the init cannot read its programs"), err)
	}
	in.supervisor.Set(desired.Programs)
	in.revision = desired.Revision
	return nil
}

func (in *initProcess) saveStatus() error {
	return save(sandboxDir, statusFile, initStatus{format, in.revision, in.supervisor.Status()})
}
