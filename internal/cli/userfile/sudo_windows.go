package userfile

import (
	"io/fs"
	"os"
)

// On Windows the process is always the calling user, and a file takes its rights from its folder.

func (User) act(_ string, do func() error) error { return do() }

// Give makes a file the user's, which it already is.
func (User) Give(string) error { return nil }

func copyOwner(*os.File, fs.FileInfo) error { return nil }
