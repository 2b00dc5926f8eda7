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

// forwarded is a stream of a port-forward. A pipe for each direction adds the deadlines that the stream lacks.
type forwarded struct {
	in, out net.Conn
	to      podAddr
	failure atomic.Pointer[error] // set before in ends
	hangUp  func()
}

func newForwarded(to podAddr, data io.ReadWriteCloser, complaints io.Reader, hangUp func()) *forwarded {
	f := &forwarded{to: to, hangUp: hangUp}
	var received, toSend net.Conn
	f.in, received = net.Pipe()
	f.out, toSend = net.Pipe()
	complaint := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(complaints, 4<<10))
		if complaint <- text; len(text) > 0 {
			time.AfterFunc(lastWords, hangUp) // Some runtimes leave the data's stream open.
		}
	}()
	var pumps sync.WaitGroup
	pumps.Go(func() {
		_, _ = io.Copy(data, toSend)
		toSend.Close()
		data.Close() // Only this direction.
	})
	pumps.Go(func() {
		defer received.Close()
		if _, err := io.Copy(received, data); err != nil {
			_, _ = io.Copy(io.Discard, data)
		}
		select {
		case text := <-complaint:
			if len(text) > 0 {
				f.failure.Store(new(fmt.Errorf("port-forward to %s: %s", to, text)))
			}
		case <-time.After(lastWords):
		}
	})
	go func() {
		pumps.Wait()
		hangUp()
	}()
	return f
}

func (f *forwarded) Read(p []byte) (int, error) {
	n, err := f.in.Read(p)
	if failure := f.failure.Load(); failure != nil && errors.Is(err, io.EOF) {
		return n, *failure
	}
	return n, err
}

func (f *forwarded) Write(p []byte) (int, error) { return f.out.Write(p) }

// CloseWrite ends the input of the pod's program. containerd waits only a second for the rest of its answer.
func (f *forwarded) CloseWrite() error { return f.out.Close() }

func (f *forwarded) Close() error {
	time.AfterFunc(lastWords, f.hangUp)
	return errors.Join(f.in.Close(), f.out.Close())
}

func (f *forwarded) SetDeadline(t time.Time) error {
	_ = f.SetWriteDeadline(t)
	return f.SetReadDeadline(t)
}

func (f *forwarded) SetReadDeadline(t time.Time) error  { return f.in.SetReadDeadline(t) }
func (f *forwarded) SetWriteDeadline(t time.Time) error { return f.out.SetWriteDeadline(t) }
func (f *forwarded) LocalAddr() net.Addr                { return podAddr("") }
func (f *forwarded) RemoteAddr() net.Addr               { return f.to }

type podAddr string

func (podAddr) Network() string  { return "port-forward" }
func (a podAddr) String() string { return string(a) }
