// Package trap kills the service at a chosen step. Only a wetdock built with the tag "crash" includes it.
package trap

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/wetdock/wetdock/internal/base/crashpoint"
)

// Variable names the environment variable that holds the Dir.
const Variable = "WETDOCK_TRAPS"

// Dir is a directory of traps. A file that is named after a Point kills the service once, when the service reaches that point.
type Dir string

func (d Dir) file(p crashpoint.Point) string { return filepath.Join(string(d), string(p)) }
func (d Dir) trail() string                  { return filepath.Join(string(d), "trail") }

// Arm makes this process subject to the traps in d.
func (d Dir) Arm() {
	var mu sync.Mutex
	crashpoint.Observer = func(p crashpoint.Point) {
		mu.Lock()
		defer mu.Unlock()
		if d.visit(p) {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {} // The signal takes a moment to arrive, and no step may continue meanwhile.
		}
	}
}

// visit logs the point and reports whether a trap was set on it. If a write fails here, the test reports that it missed its point.
func (d Dir) visit(p crashpoint.Point) bool {
	if trail, err := os.OpenFile(d.trail(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = trail.WriteString(string(p) + "\n")
		trail.Close()
	}
	return d.Clear(p)
}

// Set sets a trap at p.
func (d Dir) Set(p crashpoint.Point) error { return os.WriteFile(d.file(p), nil, 0o600) }

// Clear removes a trap, and reports whether it was still set.
func (d Dir) Clear(p crashpoint.Point) bool { return os.Remove(d.file(p)) == nil }

// Trail returns the points that were reached since the last call, in order.
func (d Dir) Trail() (points []crashpoint.Point) {
	text, _ := os.ReadFile(d.trail()) // The file does not exist before the first point.
	os.Remove(d.trail())
	for name := range strings.FieldsSeq(string(text)) {
		points = append(points, crashpoint.Point(name))
	}
	return points
}
