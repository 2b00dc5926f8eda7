package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriteReplacesOnlyWhatDiffers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "state.json")
	write := func(n int) fs.FileInfo {
		var got int
		errWrite, errRead := WriteJSON(path, n), ReadJSON(path, &got)
		info, err := os.Stat(path)
		if err := errors.Join(errWrite, errRead, err); err != nil || got != n || info.Mode().Perm() != 0o600 {
			t.Fatalf("wrote %d, read %d: %v, %v", n, got, info, err)
		}
		return info
	}
	first := write(1)
	if !os.SameFile(first, write(1)) {
		t.Error("the same content was written again")
	}
	if os.SameFile(first, write(2)) {
		t.Error("the file was changed in place")
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	if err := WriteDerived(filepath.Join(dir, "subdir", "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	err := Write(filepath.Join(dir, "subdir"), []byte("x"), 0o600)
	if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 {
		t.Errorf("got %v, and left %v", err, entries)
	}
}

func TestReadTellsMissingFromDamaged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	if err := ReadJSON(path, new(any)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing: %v", err)
	}
	if err := errors.Join(Write(path, []byte(`{"a":`), 0o600), ReadJSON(path, new(any))); err == nil ||
		!strings.Contains(err.Error(), path+" is damaged") {
		t.Errorf("damaged: %v", err)
	}
}
