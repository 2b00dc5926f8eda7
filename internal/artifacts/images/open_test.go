//go:build unix

package images

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withEngines makes scripts the only executables on PATH, and starts the test in an empty directory.
func withEngines(t *testing.T, scripts map[string]string) {
	dir := t.TempDir()
	for name, script := range scripts {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	t.Setenv("PATH", dir)
	t.Chdir(t.TempDir())
}

func load(t *testing.T, arg string) (string, error) {
	r, err := Open(t.Context(), arg, strings.NewReader("piped"))
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

func TestOpen(t *testing.T) {
	withEngines(t, map[string]string{
		"docker": `case $* in *only-podman*) exit 1 ;; esac; printf 'docker %s' "$*"`,
		"podman": `printf 'podman %s' "$*"`,
	})
	must(t, os.WriteFile("file", []byte("in a file"), 0o600))
	must(t, os.Mkdir("somedir", 0o700))
	for arg, want := range map[string]string{
		"-":             "piped",
		"file":          "in a file",
		"web:1":         "docker save web:1",
		"somedir":       "docker save somedir:latest",
		"only-podman:1": "podman save only-podman:1",
	} {
		if got, err := load(t, arg); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", arg, got, err, want)
		}
	}
	for arg, want := range map[string]string{
		"web.tar": "no file", "./web": "no file", "--help": "no file", "": "no file", "./somedir": "is a directory",
	} {
		_, err := load(t, arg)
		wantError(t, err, want, "name a Docker or OCI archive")
	}
}

func TestOpenSaysWhatEachEngineSaid(t *testing.T) {
	withEngines(t, map[string]string{"docker": "echo 'No such image' >&2; exit 1"})
	_, err := load(t, "web")
	wantError(t, err, `no file "web"`, "docker: No such image", "podman: not installed")
}

func TestFailedSaveIsNoCleanEnd(t *testing.T) {
	withEngines(t, map[string]string{"docker": `[ "$1" = image ] && exit; echo half; echo 'disk full' >&2; exit 1`})
	_, err := load(t, "web:1")
	wantError(t, err, "docker save web:1: disk full")
}

func TestCloseEndsTheEngine(t *testing.T) {
	withEngines(t, map[string]string{"docker": `[ "$1" = image ] && exit; while :; do echo more; done`})
	r, err := Open(t.Context(), "web:1", nil)
	must(t, err)
	must(t, r.Close())
	_, err = io.ReadAll(r)
	wantError(t, err, "killed")
}
