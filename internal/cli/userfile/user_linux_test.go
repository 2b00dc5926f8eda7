package userfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const userID = 54321

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// underSudo returns a user with a home, and a directory beside it that only root may write to.
func underSudo(t *testing.T) (u User, rootDir string) {
	top, err := os.MkdirTemp("", "caller")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(top) })
	u = User{Home: filepath.Join(top, "home"), Sudo: true, UID: userID, GID: userID}
	rootDir = filepath.Join(top, "etc")
	check(t, os.Chmod(top, 0o755), os.Mkdir(rootDir, 0o755), os.Mkdir(u.Home, 0o700), os.Chown(u.Home, userID, userID))
	return u, rootDir
}

func appendX(old []byte) ([]byte, error) { return append(old, 'x'), nil }

func want(t *testing.T, path, content string, uid uint32, perm fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	data, _ := os.ReadFile(path)
	if owner := info.Sys().(*syscall.Stat_t).Uid; string(data) != content || owner != uid || info.Mode().Perm()&^0o050 != perm&^0o050 {
		t.Errorf("%s holds %q, with owner %d and mode %v; want %q, %d, %v", path, data, owner, info.Mode(), content, uid, perm)
	}
}

func TestFind(t *testing.T) {
	t.Setenv("HOME", "/somewhere")
	t.Setenv("SUDO_USER", "root")
	if u, err := Find(); err != nil || u.Sudo || u.Home != "/somewhere" {
		t.Errorf("as root: %+v, %v", u, err)
	}
	t.Setenv("SUDO_USER", "nobody")
	if u, err := Find(); err != nil || !u.Sudo || u.UID == 0 || u.Home == "/somewhere" {
		t.Errorf("under sudo: %+v, %v", u, err)
	}
	t.Setenv("SUDO_USER", "no-such-user")
	if _, err := Find(); err == nil || !strings.Contains(err.Error(), "SUDO_USER") {
		t.Errorf("with an unknown user: %v", err)
	}
}

func TestWhatIsMadeUnderSudoIsTheUsers(t *testing.T) {
	u, rootDir := underSudo(t)
	for _, dir := range []string{u.Home, rootDir} {
		path := filepath.Join(dir, "a", "b", "config")
		check(t, u.CheckWritable(path), u.Edit(path, appendX), u.Edit(path, appendX))
		want(t, path, "xx", userID, 0o600)
		want(t, filepath.Join(dir, "a"), "", userID, 0o750)
	}
	if os.Geteuid() != 0 || os.Getegid() != 0 {
		t.Error("the process is no longer root")
	}
}

func TestAUsersLinkDoesNotGetRootsRights(t *testing.T) {
	u, rootDir := underSudo(t)
	victim := filepath.Join(rootDir, "file")
	file := filepath.Join(u.Home, "file")
	dirLink := filepath.Join(u.Home, "folder")
	check(t, os.WriteFile(victim, []byte("root's"), 0o600), os.Symlink(victim, file), os.Symlink(rootDir, dirLink))
	for _, path := range []string{file, filepath.Join(dirLink, "file"), filepath.Join(dirLink, "new")} {
		for _, err := range []error{u.CheckWritable(path), u.Edit(path, appendX)} {
			if !errors.Is(err, fs.ErrPermission) {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	if _, err := u.ReadFile(file); err == nil || u.Chown(file) == nil {
		t.Error("the link was followed")
	}
	want(t, victim, "root's", 0, 0o600)
	check(t, u.Chown(victim))
	want(t, victim, "root's", userID, 0o600)
}

func TestEditKeepsLinkModeAndOwner(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	target := filepath.Join(dir, "sub", "target")
	check(t, os.Symlink("sub/target", link), User{}.Edit(link, appendX))
	check(t, os.Chmod(target, 0o664), os.Chown(target, userID, userID), User{}.Edit(link, appendX))
	want(t, target, "xx", userID, 0o664)
}

func TestEditWritesASharedFileInPlace(t *testing.T) {
	u, rootDir := underSudo(t)
	path := filepath.Join(rootDir, "shared")
	check(t, os.WriteFile(path, nil, 0o600), os.Chmod(path, 0o666), u.Edit(path, appendX))
	want(t, path, "x", 0, 0o666)
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if err := (User{}).Edit(path, appendX); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	want(t, path, "xxxxxxxx", 0, 0o600)
}
