package staging

import (
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOwnDatabaseIsReadAsASnapshot(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	d := In(dir, filepath.Join(dir, "data"))
	path := filepath.Join(d.live, "member/snap/db")
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte("database"), 0o600))

	db, err := d.openDatabase()
	check(err)
	defer db.Close()
	sum := sha256.Sum256([]byte("database"))
	if got, err := io.ReadAll(db); err != nil || string(got) != "database"+string(sum[:]) {
		t.Errorf("got %q: %v", got, err)
	}

	changing, err := d.openDatabase()
	check(err)
	defer changing.Close()
	check(os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	if _, err := io.ReadAll(changing); err == nil {
		t.Error("a database that was written meanwhile is accepted as a snapshot")
	}

	outside := filepath.Join(dir, "outside")
	check(os.Rename(path, outside))
	check(os.Symlink(outside, path))
	if _, err := d.openDatabase(); err == nil {
		t.Error("a link out of the data directory was followed")
	}
}
