package supervise

import (
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// recentLimit is enough to look past a stack trace or a usage text to the error before it.
const recentLimit = 64 << 10

// output is the pipe from a program to its log. It outlives each process,
// so a daemon that inherited it neither delays a restart nor dies of SIGPIPE.
type output struct {
	writer *os.File
	reader *os.File
	raw    syscall.RawConn
	done   chan struct{} // closed when copying has ended

	mu     sync.Mutex // held from a read until its bytes are stored, to keep their order
	log    io.Writer
	buffer []byte
	recent []byte
}

func newOutput(log io.Writer) (*output, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	raw, err := reader.SyscallConn()
	if err != nil {
		return nil, err
	}
	o := &output{writer: writer, reader: reader, raw: raw, done: make(chan struct{}), log: log, buffer: make([]byte, 32<<10)}
	go o.copy()
	return o, nil
}

func (o *output) copy() {
	defer close(o.done)
	for o.raw.Read(o.readOnce) == nil {
	}
}

// readOnce stores the result of one read, and reports whether it got any data.
func (o *output) readOnce(fd uintptr) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, _ := unix.Read(int(fd), o.buffer)
	if n <= 0 {
		return false
	}
	_, _ = o.log.Write(o.buffer[:n]) // On a full disk, lose the lines rather than the program.
	o.recent = append(o.recent, o.buffer[:n]...)
	if extra := len(o.recent) - recentLimit; extra > 0 {
		o.recent = append(o.recent[:0], o.recent[extra:]...)
	}
	return true
}

// takeRecent returns the tail of what was written since the last call.
func (o *output) takeRecent() []byte {
	_ = o.raw.Control(func(fd uintptr) {
		// The bound is the largest pipe, 1 MiB: a surviving daemon may never stop writing.
		for range (1 << 20) / len(o.buffer) {
			if !o.readOnce(fd) {
				return
			}
		}
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	recent := o.recent
	o.recent = nil
	return recent
}

func (o *output) close() {
	o.reader.Close()
	<-o.done
	o.writer.Close()
}
