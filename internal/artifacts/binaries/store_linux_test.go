package binaries

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"
)

func fileOf(name, text string) File {
	return File{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Size: int64(len(text))}
}

func TestAddLinksOnlyWhatOthersCannotChange(t *testing.T) {
	for name, c := range map[string]struct {
		owner  int
		mode   os.FileMode
		linked bool
	}{
		"root's":         {0, 0o755, true},
		"a user's":       {1000, 0o755, false},
		"group-writable": {0, 0o775, false},
		"private":        {0, 0o700, false},
		"setuid":         {0, 0o755 | os.ModeSetuid, false},
	} {
		t.Run(name, func(t *testing.T) {
			store, source := &Store{Dir: filepath.Join(t.TempDir(), "store")}, filepath.Join(t.TempDir(), "source")
			write(t, source, "program")
			must(t, os.Chown(source, c.owner, 0))
			must(t, os.Chmod(source, c.mode))
			must(t, os.Symlink(source, source+".link"))
			f, err := store.Add("etcd", source+".link")
			must(t, err)
			from, _ := os.Stat(source)
			must(t, os.Remove(source))
			to, err := os.Lstat(filepath.Join(store.Dir, f.Rel()))
			must(t, err)
			if f != fileOf("etcd", "program") || !store.Has(f) || to.Mode() != 0o755 || os.SameFile(from, to) != c.linked {
				t.Errorf("got %+v with mode %v, linked: %v", f, to.Mode(), os.SameFile(from, to))
			}
		})
	}
}

func TestDigestIsRememberedUntilTheFileChanges(t *testing.T) {
	dir, source := t.TempDir(), filepath.Join(t.TempDir(), "source")
	add := func(text string, modified int64) File {
		write(t, source, text)
		must(t, os.Chmod(source, 0o700))
		must(t, os.Chtimes(source, time.Time{}, time.Unix(modified, 0)))
		f, err := (&Store{Dir: dir}).Add("etcd", source)
		must(t, err)
		return f
	}
	add("one", 1)
	if add("two", 1) != fileOf("etcd", "one") {
		t.Error("a file with the same identity, size and time was read again")
	}
	if add("two", 2) != fileOf("etcd", "two") {
		t.Error("a newer file was not read")
	}
	write(t, filepath.Join(dir, digestsFile), "{damaged")
	if add("six", 2) != fileOf("etcd", "six") {
		t.Error("the file was not read once its digest was lost")
	}
}

func TestDamagedFileIsNoticedAndReplaced(t *testing.T) {
	store, f := &Store{Dir: t.TempDir()}, fileOf("etcd", "program")
	must(t, store.Receive(f, strings.NewReader("program")))
	write(t, store.Path(f), "garbage")
	must(t, os.Chtimes(store.Path(f), time.Time{}, time.Unix(1, 0)))
	if store.Has(f) {
		t.Error("the store accepts a changed file")
	}
	must(t, store.Receive(f, strings.NewReader("program")))
	if !store.Has(f) || read(t, store.Path(f)) != "program" {
		t.Error("the file was not replaced")
	}
}

func TestReceiveRefuses(t *testing.T) {
	good := fileOf("etcd", "program")
	for name, c := range map[string]struct {
		file File
		from io.Reader
		want string
	}{
		"other content":     {good, strings.NewReader("garbage"), "its SHA-256 is"},
		"too short":         {good, strings.NewReader("prog"), "not 7 bytes long"},
		"too long":          {good, strings.NewReader("program and more"), "not 7 bytes long"},
		"a broken stream":   {good, iotest.ErrReader(io.ErrClosedPipe), "closed pipe"},
		"a path for a name": {fileOf("../etcd", "program"), strings.NewReader("program"), "not a file name"},
		"dots for a name":   {fileOf("..", "program"), strings.NewReader("program"), "not a file name"},
		"a path for a hash": {
			File{Name: "etcd", SHA256: "../" + good.SHA256[3:], Size: 7}, strings.NewReader("program"), "64 lower-case hex",
		},
		"a size below zero":   {File{Name: "etcd", SHA256: good.SHA256, Size: -1}, strings.NewReader("program"), "and a size"},
		"a line after a hash": {File{Name: "etcd", SHA256: good.SHA256 + "\n", Size: 7}, strings.NewReader("program"), "64 lower-case hex"},
	} {
		t.Run(name, func(t *testing.T) {
			parent := t.TempDir()
			store := &Store{Dir: filepath.Join(parent, "store")}
			wantError(t, store.Receive(c.file, c.from), c.want)
			if left := filesIn(t, parent); store.Has(c.file) || len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestPruneKeepsWhatIsWantedOrOnItsWay(t *testing.T) {
	store := &Store{Dir: t.TempDir()}
	kept, twin, old, late := fileOf("etcd", "new"), fileOf("twin", "new"), fileOf("etcd", "old"), fileOf("late", "ab")
	for f, text := range map[File]string{kept: "new", twin: "new", old: "old"} {
		must(t, store.Receive(f, strings.NewReader(text)))
	}
	write(t, filepath.Join(store.Dir, incomingPrefix+"1", "etcd"), "left by a killed process")

	r, w := io.Pipe()
	received := make(chan error)
	go func() { received <- store.Receive(late, r) }()
	fmt.Fprint(w, "a")
	must(t, store.Prune([]File{kept}))
	fmt.Fprint(w, "b")
	w.Close()
	must(t, <-received)

	want := []string{kept.Rel(), late.Rel()}
	slices.Sort(want)
	if got := filesIn(t, store.Dir); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStoreIsSafeForConcurrentUse(t *testing.T) {
	store, source, want := &Store{Dir: t.TempDir()}, filepath.Join(t.TempDir(), "source"), fileOf("etcd", "program")
	write(t, source, "program")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if f, err := store.Add("etcd", source); err != nil || f != want || !store.Has(f) {
				t.Errorf("got %+v, %v", f, err)
			}
		})
		all.Go(func() {
			if err := store.Prune([]File{want}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if got := filesIn(t, store.Dir); !slices.Equal(got, []string{want.Rel()}) {
		t.Errorf("the store holds %v", got)
	}
}
