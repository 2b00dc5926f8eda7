package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	logSuffix      = ".log"
	rotatedStamp   = "2006-01-02T15-04-05.000" // lumberjack's
	followInterval = 100 * time.Millisecond
)

// Tail writes the last lines of a program's log, or the whole retained log if lines is not positive. With follow it
// continues until ctx is done, which is not an error. Without follow, a missing log gives an error that matches
// fs.ErrNotExist.
func Tail(ctx context.Context, w io.Writer, logDir, name string, lines int, follow bool) error {
	if err := CheckName(name); err != nil {
		return err
	}
	root, err := os.OpenRoot(logDir)
	if err != nil {
		return err
	}
	defer root.Close()
	files, err := openLogs(root, name)
	defer func() { closeAll(files) }()
	if err != nil {
		return err
	}
	if len(files) == 0 && !follow {
		return fmt.Errorf("%s has no log yet: %w", name, fs.ErrNotExist)
	}
	if lines > 0 {
		if err := seekLastLines(files, lines); err != nil {
			return err
		}
	}
	for {
		for _, f := range files {
			if _, err := io.Copy(w, f); err != nil {
				return err
			}
		}
		if !follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
		if files, err = advance(root, name, files); err != nil {
			return err
		}
	}
}

// advance keeps the newest of the files already read, and adds those that rotation has created since.
func advance(root *os.Root, name string, read []*os.File) ([]*os.File, error) {
	now, err := openLogs(root, name)
	if err != nil || len(read) == 0 {
		return append(read, now...), err
	}
	newest := read[len(read)-1]
	closeAll(read[:len(read)-1])
	seen := 1 + slices.IndexFunc(now, func(f *os.File) bool { return sameFile(f, newest) })
	closeAll(now[:seen])
	return append([]*os.File{newest}, now[seen:]...), nil
}

// openLogs opens a program's log files, oldest first. On an error it returns those that it has opened.
func openLogs(root *os.Root, name string) ([]*os.File, error) {
	for {
		names, err := logNames(root, name)
		if err != nil {
			return nil, err
		}
		var files []*os.File
		for _, n := range names {
			f, err := openRegular(root, n)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return files, err
			}
			files = append(files, f)
		}
		// A rotation in between would leave a gap.
		if after, err := logNames(root, name); err != nil || slices.Equal(names, after) {
			return files, err
		}
		closeAll(files)
	}
}

func logNames(root *os.Root, name string) ([]string, error) {
	entries, err := fs.ReadDir(root.FS(), ".")
	var names []string
	for _, e := range entries {
		stamp, ok := strings.CutPrefix(e.Name(), name+"-")
		if _, err := time.Parse(rotatedStamp+logSuffix, stamp); ok && err == nil {
			names = append(names, e.Name())
		}
	}
	return append(names, name+logSuffix), err
}

// openRegular does not block on a named pipe: the directory may be a less trusted user's.
func openRegular(root *os.Root, name string) (*os.File, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return f, nil
}

// seekLastLines positions the files so that reading them in order gives their last lines.
func seekLastLines(files []*os.File, lines int) error {
	buffer := make([]byte, 32<<10)
	atEnd := true // The very last line break starts no line.
	for _, f := range slices.Backward(files) {
		offset, err := f.Seek(0, io.SeekEnd)
		for err == nil && offset > 0 && lines > 0 {
			chunk := buffer[:min(offset, int64(len(buffer)))]
			_, err = f.ReadAt(chunk, offset-int64(len(chunk)))
			for _, b := range slices.Backward(chunk) {
				if b == '\n' && !atEnd {
					lines--
					if lines == 0 {
						break
					}
				}
				atEnd = false
				offset--
			}
		}
		if err == nil {
			_, err = f.Seek(offset, io.SeekStart)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
