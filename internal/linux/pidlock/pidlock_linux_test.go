package pidlock

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// TestMain also plays the holder, which must be another process.
func TestMain(m *testing.M) {
	path := os.Getenv("PIDLOCK_TEST_HOLD")
	if path == "" {
		os.Exit(m.Run())
	}
	if os.Args[1] == syscall.SIGKILL.String() {
		ossignal.Ignore(syscall.SIGTERM)
	}
	lock, err := Acquire(path)
	if err != nil {
		panic(err)
	}
	defer lock.Close()
	fmt.Println("held")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestHolderIsNamedAndStopped(t *testing.T) {
	for endsBy, grace := range map[syscall.Signal]time.Duration{syscall.SIGTERM: time.Minute, syscall.SIGKILL: 50 * time.Millisecond} {
		t.Run(endsBy.String(), func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "lock")
			if err := Stop(t.Context(), path, 0); err != nil {
				t.Fatalf("with no holder: %v", err)
			}
			holder := exec.CommandContext(t.Context(), "/proc/self/exe", endsBy.String())
			holder.Env = append(os.Environ(), "PIDLOCK_TEST_HOLD="+path)
			_, errIn := holder.StdinPipe()
			out, errOut := holder.StdoutPipe()
			if err := errors.Join(errIn, errOut, holder.Start()); err != nil {
				t.Fatal(err)
			}
			if !bufio.NewScanner(out).Scan() {
				t.Fatal("the holder ended early")
			}
			_, err := Acquire(path)
			if held, ok := errors.AsType[*HeldError](err); !ok || held.PID != holder.Process.Pid {
				t.Fatalf("a second Acquire: %v", err)
			}
			lock, err := TakeOver(t.Context(), path, grace)
			if err != nil {
				t.Fatal(err)
			}
			defer lock.Close()
			if err := holder.Wait(); holder.ProcessState.Sys().(syscall.WaitStatus).Signal() != endsBy {
				t.Errorf("the holder ended with %v", err)
			}
		})
	}
}
