package capacity

import (
	"fmt"
	"io"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/disk"
)

// bytesPerCheck is how many bytes are written between two checks of the disk.
const bytesPerCheck = 8 << 20

// ReserveError means that a file does not fit on the home's disk beside the reserve.
type ReserveError struct {
	home    home.Home
	reserve int64
}

func (e *ReserveError) Error() string {
	return fmt.Sprintf("the disk that holds %s is too full for this, since %d MiB are reserved for the running clusters; %s",
		e.home, e.reserve>>20, diskRemedy)
}

// CheckDisk fails with a *ReserveError if a file of this size would eat into the reserve.
func CheckDisk(h home.Home, size int64) error {
	return checkFree(h, size, DiskReserve(h))
}

func checkFree(h home.Home, size, reserve int64) error {
	if free, err := disk.Free(string(h)); err == nil && free-size < reserve {
		return &ReserveError{h, reserve}
	}
	return nil
}

// Writer wraps w, which writes to the home's disk, so that it fails with a *ReserveError before it eats into the reserve.
func Writer(h home.Home, w io.Writer) io.Writer {
	return &writer{to: w, home: h, reserve: DiskReserve(h)}
}

// PriorityWriter is Writer for a file that may use the reserve. It stops just short of the kubelets' eviction
// threshold, and always allows a file so small that it makes no difference to them.
func PriorityWriter(h home.Home, w io.Writer) io.Writer {
	return &writer{to: w, home: h, reserve: evictionThreshold + walFileSize, allowed: bytesPerCheck}
}

type writer struct {
	to      io.Writer
	home    home.Home
	reserve int64
	allowed int64 // bytes until the next check
}

func (w *writer) Write(p []byte) (int, error) {
	if size := int64(len(p)); size > w.allowed {
		next := max(size, bytesPerCheck)
		if err := checkFree(w.home, next, w.reserve); err != nil {
			return 0, err
		}
		w.allowed = next
	}
	w.allowed -= int64(len(p))
	return w.to.Write(p)
}
