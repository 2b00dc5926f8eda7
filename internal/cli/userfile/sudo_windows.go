package userfile

import (
	"io/fs"
	"os"
)

// On Windows the process always runs as the calling user, and a file inherits its permissions from its directory.

func (User) withUserRights(_ string, do func() error) error { return do() }

// Chown does nothing, because the user already owns the file.
func (User) Chown(string) error { return nil }

func copyOwner(*os.File, fs.FileInfo) error { return nil }
