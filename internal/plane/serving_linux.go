package plane

import (
	"io"
	"os"
	"syscall"
	"time"
)

// ReadServing reads ServingFile at path. The plane's user could have replaced the file with
// anything, and it does not exist before the first start.
func ReadServing(path string, now time.Time) (address string, age time.Duration) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", 0
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", 0
	}
	text, _ := io.ReadAll(io.LimitReader(f, 64))
	return string(text), now.Sub(info.ModTime())
}
