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

// home is the sandbox's folder, reached through its descriptor because the init's root may not contain it.
var home = "/proc/self/fd/" + strconv.Itoa(dirFD)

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
	_, _ = starter.WriteString(answer) // If the starter has died, its successor finds the report.
	starter.Close()
	if err != nil {
		return err
	}
	return in.run()
}

// initProcess carries out orders and reports on them.
type initProcess struct {
	supervisor *supervise.Supervisor
	revision   string
	// Each wakes run, and none is ever closed.
	changed            chan struct{}
	reload, stop, died chan os.Signal
}

func newInit(resumed bool) (*initProcess, error) {
	var rec record
	if ok, err := load(home, recordFile, &rec); !ok {
		return nil, errors.Join(errors.New("the init cannot read its record"), err)
	}
	if err := setUp(rec, resumed); err != nil {
		return nil, err
	}
	in := &initProcess{
		changed: make(chan struct{}, 1),
		reload:  make(chan os.Signal, 1), stop: make(chan os.Signal, 1), died: make(chan os.Signal, 1),
	}
	signal.Notify(in.reload, syscall.SIGHUP)
	signal.Notify(in.stop, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(in.died, syscall.SIGCHLD)
	in.supervisor = supervise.New(filepath.Join(home, logsDir), func() {
		select {
		case in.changed <- struct{}{}:
		default:
		}
	})
	if rec.Shape.Kind == Plane {
		in.supervisor.Confine = confineTo(uint32(rec.Shape.User))
	}
	if err := in.readOrders(); err != nil {
		return nil, err
	}
	return in, in.report()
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
			if err := in.readOrders(); err != nil {
				slog.Error("keeping the present programs", "error", err)
			}
		case <-in.changed:
		case <-retry:
		}
		if in.report() != nil {
			retry = time.After(time.Second) // The disk may be full.
		}
	}
}

func (in *initProcess) readOrders() error {
	var o orders
	if ok, err := load(home, programsFile, &o); !ok {
		return errors.Join(errors.New("the init cannot read its programs"), err)
	}
	in.supervisor.Set(o.Programs)
	in.revision = o.Revision
	return nil
}

func (in *initProcess) report() error {
	return save(home, statusFile, report{format, in.revision, in.supervisor.Status()})
}
