package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func rotated(name string, n int) string {
	return fmt.Sprintf("%s-2026-01-02T03-04-05.%03d.log", name, n)
}

func put(t rapid.TB, dir, file, text string) {
	t.Helper()
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		_, err = f.WriteString(text)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestTailGivesTheLastLinesWhereverRotationCut(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "")
		if err != nil {
			t.Fatal(err)
		}
		piece := rapid.SampledFrom([]string{"\n", "\n", "word", strings.Repeat("x", 20<<10)})
		var whole strings.Builder
		for _, file := range []string{rotated("p", 1), rotated("p", 2), "p.log"} {
			text := strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, file), "")
			put(t, dir, file, text)
			whole.WriteString(text)
		}
		put(t, dir, rotated("p-2", 3), "another program's\n")
		n := rapid.IntRange(0, 12).Draw(t, "lines")
		want := whole.String()
		if n > 0 {
			want = strings.Join(lastOf(slices.Collect(strings.Lines(want)), n), "")
		}
		var got strings.Builder
		if err := Tail(t.Context(), &got, dir, "p", n, false); err != nil || got.String() != want {
			t.Fatalf("got %d bytes and %v, want %d bytes", got.Len(), err, len(want))
		}
	})
}

type writerFunc func([]byte)

func (f writerFunc) Write(b []byte) (int, error) { f(b); return len(b), nil }

func TestTailFollowsAcrossRotations(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	put(t, dir, "p.log", "0\n1\n")
	var got string
	err := Tail(ctx, writerFunc(func(b []byte) {
		switch got += string(b); got {
		case "1\n":
			for n := 2; n <= 3; n++ {
				put(t, dir, "p.log", fmt.Sprintln(n))
				if err := os.Rename(filepath.Join(dir, "p.log"), filepath.Join(dir, rotated("p", n))); err != nil {
					t.Fatal(err)
				}
			}
		case "1\n2\n3\n":
			put(t, dir, "p.log", "4\n")
		case "1\n2\n3\n4\n":
			cancel()
		}
	}), dir, "p", 1, true)
	if err != nil || got != "1\n2\n3\n4\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTailRefusals(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "logs")
	put(t, top, "secret.log", "secret\n")
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Symlink("../secret.log", dir+"/link.log"),
		syscall.Mkfifo(dir+"/pipe.log", 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"link", "pipe", "../secret", ""} {
		var got strings.Builder
		if err := Tail(t.Context(), &got, dir, name, 0, false); err == nil || got.Len() > 0 {
			t.Errorf("%q: got %q, %v", name, got.String(), err)
		}
	}
	if err := Tail(t.Context(), io.Discard, dir, "absent", 0, false); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing log: %v", err)
	}
}
