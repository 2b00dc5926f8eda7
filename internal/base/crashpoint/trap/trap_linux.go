// Package trap kills the service at a chosen step. Only a wetdock built with the tag "crash" holds it.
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

// Dir is a folder of traps. A file there with a Point's name kills the service once, when it comes to that point.
type Dir string

func (d Dir) file(p crashpoint.Point) string { return filepath.Join(string(d), string(p)) }
func (d Dir) trail() string                  { return filepath.Join(string(d), "trail") }

// Arm makes this process subject to the traps in d.
func (d Dir) Arm() {
	var mu sync.Mutex
	crashpoint.Observer = func(p crashpoint.Point) {
		mu.Lock()
		defer mu.Unlock()
		if d.pass(p) {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {} // The signal takes a moment, in which no step may go on.
		}
	}
}

// pass tells whether a trap has sprung. If a write fails here, the test misses its point and says so.
func (d Dir) pass(p crashpoint.Point) bool {
	if trail, err := os.OpenFile(d.trail(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = trail.WriteString(string(p) + "\n")
		trail.Close()
	}
	return d.Clear(p)
}

// Set lays a trap.
func (d Dir) Set(p crashpoint.Point) error { return os.WriteFile(d.file(p), nil, 0o600) }

// Clear takes a trap away, and tells whether it was still set.
func (d Dir) Clear(p crashpoint.Point) bool { return os.Remove(d.file(p)) == nil }

// Trail returns the points that were passed since the last call, in order.
func (d Dir) Trail() (points []crashpoint.Point) {
	text, _ := os.ReadFile(d.trail()) // There is no file before the first.
	os.Remove(d.trail())
	for name := range strings.FieldsSeq(string(text)) {
		points = append(points, crashpoint.Point(name))
	}
	return points
}
