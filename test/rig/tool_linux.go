// Package rig runs the built wetdock and real kubectl as a user would, for the suites that test the whole product. It
// creates no network namespace: call nstest.Isolate first.
package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// Timeout limits every step that has no documented deadline. It is long because test machines are often overloaded.
var Timeout = 3 * time.Minute

// Tool is a command with its first arguments and its whole environment. Its methods return modified copies.
type Tool struct {
	Argv  []string
	Env   []string
	Stdin string
}

// With adds arguments.
func (c Tool) With(args ...string) Tool {
	c.Argv = slices.Concat(c.Argv, args)
	return c
}

// WithEnv adds or replaces variables, each written NAME=VALUE.
func (c Tool) WithEnv(vars ...string) Tool {
	c.Env = slices.Concat(c.Env, vars)
	return c
}

// WithInput sets the standard input.
func (c Tool) WithInput(text string) Tool {
	c.Stdin = text
	return c
}

// Command returns a command that is killed when ctx is done.
func (c Tool) Command(ctx context.Context, args ...string) *exec.Cmd {
	argv := slices.Concat(c.Argv, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = c.Env
	cmd.WaitDelay = 5 * time.Second
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	return cmd
}

// Result is the outcome of running a tool.
type Result struct {
	Stdout, Stderr string
	// Code is the exit code, or -1 if the program did not start or was killed.
	Code int
	// Err is nil after a success. Otherwise it contains the command line and the output.
	Err error
}

// Try runs the tool until it exits, for at most Timeout.
func (c Tool) Try(args ...string) Result {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := c.Command(ctx, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	r := Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	if err != nil {
		r.Err = fmt.Errorf("%s: %w\n%.4000s%s", strings.Join(cmd.Args, " "), err, r.Stdout, r.Stderr)
	}
	return r
}

// Run fails the test unless the tool succeeds, and returns its standard output, trimmed.
func (c Tool) Run(t testing.TB, args ...string) string {
	t.Helper()
	r := c.Try(args...)
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	return strings.TrimSpace(r.Stdout)
}

// Decode runs the tool with -o json, and reads what it prints.
func (c Tool) Decode(into any, args ...string) error {
	r := c.With(args...).Try("-o", "json")
	if r.Err != nil {
		return r.Err
	}
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		return fmt.Errorf("%s -o json: %w\n%s", strings.Join(args, " "), err, r.Stdout)
	}
	return nil
}

// Get is like Decode, but fails the test on an error.
func Get[T any](t testing.TB, c Tool, args ...string) T {
	t.Helper()
	var v T
	if err := c.Decode(&v, args...); err != nil {
		t.Fatal(err)
	}
	return v
}
