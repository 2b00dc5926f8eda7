// Package userfile reads and writes files as the user who typed the command, even under sudo.
package userfile

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
)

// User is the calling user.
type User struct {
	Home string // empty if there is none
	// Sudo reports whether this process runs as root on behalf of UID and GID.
	Sudo     bool
	UID, GID int
	groups   []int
}

// Find returns the user who ran sudo or, without sudo, the user of this process.
func Find() (User, error) {
	name := os.Getenv("SUDO_USER")
	if os.Geteuid() != 0 || name == "" || name == "root" {
		dir, err := os.UserHomeDir()
		if err != nil {
			if u, err := user.Current(); err == nil {
				dir = u.HomeDir
			}
		}
		return User{Home: dir}, nil
	}
	account, err := lookup(name)
	if err != nil {
		return User{}, fmt.Errorf("SUDO_USER names %q, whose home directory cannot be found; unset it to act as root: %w", name, err)
	}
	u := User{Home: account.HomeDir, Sudo: true}
	if _, err := fmt.Sscan(account.Uid+" "+account.Gid, &u.UID, &u.GID); err != nil {
		return User{}, fmt.Errorf("read the ids of user %q: %w", name, err)
	}
	ids, _ := account.GroupIds() // Without the groups, the user merely has fewer rights.
	for _, id := range ids {
		if gid, err := strconv.Atoi(id); err == nil {
			u.groups = append(u.groups, gid)
		}
	}
	return u, nil
}

// lookup also finds accounts from a directory service, which a static binary cannot see by itself.
func lookup(name string) (*user.User, error) {
	account, err := user.Lookup(name)
	if err == nil {
		return account, nil
	}
	out, _ := exec.Command("getent", "passwd", "--", name).Output()
	if f := strings.Split(string(out), ":"); len(f) == 7 {
		return &user.User{Username: f[0], Uid: f[2], Gid: f[3], HomeDir: f[5]}, nil
	}
	return nil, err
}
