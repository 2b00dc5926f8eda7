// Package crashpoint names the actions by which the service changes something, so that a test can kill the service
// before and after each of them.
//
// Only a binary built with the tag "crash" can be killed that way. In any other binary, a step is a plain call.
package crashpoint

import (
	"cmp"
	"slices"
)

// A Step is one action of an operation, such as "record" of "balancer". It must be safe to repeat, since the service may
// die at any point during it.
type Step struct {
	Operation, Name string
}

var declared []Step

// Declare returns a new step. Call it only to initialise a package-level variable.
func Declare(operation, name string) Step {
	s := Step{Operation: operation, Name: name}
	if slices.Contains(declared, s) {
		panic("step " + s.String() + " is declared twice")
	}
	declared = append(declared, s)
	return s
}

// All returns the steps of every package that is linked in, sorted by name.
func All() []Step {
	return slices.SortedFunc(slices.Values(declared), func(a, b Step) int { return cmp.Compare(a.String(), b.String()) })
}

// Run performs the step. Call it only when there is a change to make.
func (s Step) Run(action func() error) error {
	Observer(s.Before())
	if err := action(); err != nil {
		return err
	}
	Observer(s.After())
	return nil
}

// RunIf runs an action that is called on every reconciliation. The call counts as the step only if it has a change to make.
func (s Step) RunIf(changes bool, action func() error) error {
	if !changes {
		return action()
	}
	return s.Run(action)
}

func (s Step) String() string { return s.Operation + "." + s.Name }

// A Point is a moment at which the service can be killed. It is valid as a file name.
type Point string

// Before returns the point just before the step starts.
func (s Step) Before() Point { return Point(s.String() + ".before") }

// After returns the point at which the step has succeeded, but its result is not yet known elsewhere.
func (s Step) After() Point { return Point(s.String() + ".after") }

// Observer is called at each Point. Replace it only before the first step runs.
var Observer = func(Point) {}
