// Package supervise keeps programs running, and keeps their output in rotated logs.
package supervise

import (
	"fmt"
	"regexp"
	"slices"
	"time"
)

// DefaultPath is a program's PATH unless its Env names another.
const DefaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Program is a process to keep running. A change of any field but After restarts it.
type Program struct {
	// Name names the log. With Slot, it is unique among a supervisor's programs.
	Name string `json:"name"`
	// Slot lets a program run beside the one that it will replace.
	Slot int    `json:"slot,omitempty"`
	Path string `json:"path"`
	// Args leaves out the program's own name.
	Args []string `json:"args,omitempty"`
	// Env is added to DefaultPath. Nothing is inherited.
	Env []string `json:"env,omitempty"`
	Dir string   `json:"dir,omitempty"`
	// After names a file, or a non-empty directory, that must exist each time that the program starts.
	After string `json:"after,omitempty"`
	// Revision identifies the content of the program's files, so that a change to them restarts it too.
	Revision string `json:"revision,omitempty"`
	// StopTimeout is the time between SIGTERM and SIGKILL; 5 s by default.
	StopTimeout time.Duration `json:"stopTimeout,omitempty"`
}

// Status is what has happened to a Program since it last changed.
type Status struct {
	Name    string `json:"name"`
	Slot    int    `json:"slot,omitempty"`
	Running bool   `json:"running"`
	// Suspended reports that a signal such as SIGSTOP has halted the running program.
	Suspended bool `json:"suspended,omitempty"`
	// PID is 0 unless the program runs. It is valid in the supervisor's PID namespace.
	PID int `json:"pid,omitempty"`
	// Since is when the program last started or exited.
	Since    time.Time `json:"since,omitzero"`
	Restarts int       `json:"restarts,omitempty"`
	// Failures counts consecutive early exits. A stable run resets it.
	Failures int    `json:"failures,omitempty"`
	LastExit string `json:"lastExit,omitempty"`
	// LastOutput holds the lines that best explain the last exit, as one short line.
	LastOutput string `json:"lastOutput,omitempty"`
}

// Key identifies a program. Only one program with a given key runs at a time.
type Key struct {
	Name string
	Slot int
}

// Key returns the program's key.
func (p Program) Key() Key { return Key{p.Name, p.Slot} }

// Equal reports whether p and q would run the same.
func (p Program) Equal(q Program) bool {
	return p.Key() == q.Key() && p.Path == q.Path && slices.Equal(p.Args, q.Args) && slices.Equal(p.Env, q.Env) &&
		p.Dir == q.Dir && p.Revision == q.Revision && p.StopTimeout == q.StopTimeout
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// CheckName rejects a name that cannot be used for a log file.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a program's name: use up to 128 letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}
