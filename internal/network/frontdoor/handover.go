//go:build linux

package frontdoor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/wire"
)

// A handover is one message on a connection of its own: the socket, with a line that names the door, and
// then the bytes that were read. The two ends may be of different releases.
const (
	network     = "unixpacket"
	maxHandover = 64 + maxHello
)

func handOver(path string, c *net.TCPConn, door wire.Door, read []byte) error {
	to, err := unixsock.Dial(network, path)
	if err != nil {
		return err
	}
	defer to.Close()
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	_ = to.SetWriteDeadline(time.Now().Add(time.Second))
	errControl := raw.Control(func(fd uintptr) {
		_, _, err = to.WriteMsgUnix(append([]byte(door+"\n"), read...), unix.UnixRights(int(fd)), nil)
	})
	return errors.Join(errControl, err)
}

// Conn is a client's own socket, or one on which a front door relays the client. Reads first return the bytes that the
// front door has read.
type Conn struct {
	*net.TCPConn
	Door wire.Door
	// Upstream is the connection that a Gate has dialled for the client, if any. Whoever accepts the client closes it.
	Upstream net.Conn

	hello    []byte
	from, to net.Addr // the client's own connection, if it is relayed
}

// RemoteAddr is the client's address.
func (c *Conn) RemoteAddr() net.Addr { return cmp.Or(c.from, c.TCPConn.RemoteAddr()) }

// LocalAddr is where the client reached the front door.
func (c *Conn) LocalAddr() net.Addr { return cmp.Or(c.to, c.TCPConn.LocalAddr()) }

func (c *Conn) Read(p []byte) (int, error) {
	if c.hello == nil {
		return c.TCPConn.Read(p)
	}
	n := copy(p, c.hello)
	c.hello = c.hello[n:]
	if len(c.hello) == 0 {
		c.hello = nil
	}
	return n, nil
}

// WriteTo hides the socket's own WriteTo, with which io.Copy would skip the hello.
func (c *Conn) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, struct{ io.Reader }{c}) }

// TakeHello returns and clears the unread hello, for a caller that goes on to read the socket directly.
func (c *Conn) TakeHello() []byte {
	hello := c.hello
	c.hello = nil
	return hello
}

func (c *Conn) discard() {
	c.Close()
	if c.Upstream != nil {
		c.Upstream.Close()
	}
}

// Listen receives connections from the front door. Each is a *Conn.
func Listen(path string) (net.Listener, error) {
	socket, err := unixsock.Listen(network, path)
	if err != nil {
		return nil, err
	}
	return listenOn(socket, &net.UnixAddr{Net: network, Name: path}, func(_ context.Context, from net.Conn) (*Conn, error) {
		defer from.Close()
		_ = from.SetReadDeadline(time.Now().Add(helloTimeout))
		return receive(from.(*net.UnixConn))
	}), nil
}

var messages = sync.Pool{New: func() any { return new([maxHandover]byte) }}

func receive(from *net.UnixConn) (*Conn, error) {
	message := messages.Get().(*[maxHandover]byte)
	defer messages.Put(message)
	control := make([]byte, unix.CmsgSpace(4))
	n, controlSize, flags, _, err := from.ReadMsgUnix(message[:], control)
	if err != nil {
		return nil, err
	}
	files := filesIn(control[:controlSize])
	for _, f := range files {
		defer f.Close()
	}
	door, hello, _ := bytes.Cut(message[:n], []byte("\n"))
	if len(files) != 1 || len(hello) == 0 || flags&unix.MSG_TRUNC != 0 {
		return nil, fmt.Errorf("a handover of %d bytes and %d sockets is malformed", n, len(files))
	}
	c, err := net.FileConn(files[0])
	if err != nil {
		return nil, err
	}
	tcp, ok := c.(*net.TCPConn)
	if !ok || tcp.RemoteAddr() == nil {
		c.Close()
		return nil, errors.New("the socket is not a live TCP connection")
	}
	return &Conn{TCPConn: tcp, Door: wire.Door(door), hello: bytes.Clone(hello)}, nil
}

func filesIn(control []byte) (files []*os.File) {
	parts, _ := unix.ParseSocketControlMessage(control)
	for _, part := range parts {
		fds, _ := unix.ParseUnixRights(&part)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "client"))
		}
	}
	return files
}
