package installation

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// forwardedConn is a stream of a port-forward. A pipe for each direction adds the deadlines that the stream lacks.
type forwardedConn struct {
	in, out  net.Conn
	to       podAddr
	failure  atomic.Pointer[error] // set before in reaches EOF
	closeAll func()
}

func newForwardedConn(to podAddr, data io.ReadWriteCloser, errStream io.Reader, closeAll func()) *forwardedConn {
	f := &forwardedConn{to: to, closeAll: closeAll}
	var received, toSend net.Conn
	f.in, received = net.Pipe()
	f.out, toSend = net.Pipe()
	errText := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(errStream, 4<<10))
		errText <- text
		if len(text) > 0 {
			time.AfterFunc(closeGrace, closeAll) // Some runtimes leave the data stream open.
		}
	}()
	var pumps sync.WaitGroup
	pumps.Go(func() {
		_, _ = io.Copy(data, toSend)
		toSend.Close()
		data.Close() // This closes only the sending direction.
	})
	pumps.Go(func() {
		defer received.Close()
		if _, err := io.Copy(received, data); err != nil {
			_, _ = io.Copy(io.Discard, data)
		}
		select {
		case text := <-errText:
			if len(text) > 0 {
				f.failure.Store(new(fmt.Errorf("port-forward to %s: %s", to, text)))
			}
		case <-time.After(closeGrace):
		}
	})
	go func() {
		pumps.Wait()
		closeAll()
	}()
	return f
}

func (f *forwardedConn) Read(p []byte) (int, error) {
	n, err := f.in.Read(p)
	if failure := f.failure.Load(); failure != nil && errors.Is(err, io.EOF) {
		return n, *failure
	}
	return n, err
}

func (f *forwardedConn) Write(p []byte) (int, error) { return f.out.Write(p) }

// CloseWrite closes the input of the pod's program. containerd waits only a second for the rest of the response.
func (f *forwardedConn) CloseWrite() error { return f.out.Close() }

func (f *forwardedConn) Close() error {
	time.AfterFunc(closeGrace, f.closeAll)
	return errors.Join(f.in.Close(), f.out.Close())
}

func (f *forwardedConn) SetDeadline(t time.Time) error {
	_ = f.SetWriteDeadline(t)
	return f.SetReadDeadline(t)
}

func (f *forwardedConn) SetReadDeadline(t time.Time) error  { return f.in.SetReadDeadline(t) }
func (f *forwardedConn) SetWriteDeadline(t time.Time) error { return f.out.SetWriteDeadline(t) }
func (f *forwardedConn) LocalAddr() net.Addr                { return podAddr("") }
func (f *forwardedConn) RemoteAddr() net.Addr               { return f.to }

type podAddr string

func (podAddr) Network() string  { return "port-forward" }
func (a podAddr) String() string { return string(a) }
