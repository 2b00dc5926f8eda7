//go:build linux

package tunnel

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"unicode"
)

// The range of protocol versions that this release speaks.
const (
	oldestProtocol = 1
	newestProtocol = 1
)

// Role is what a connection is for.
type Role string

// An agent holds a connection in each of the first two roles, so that packets never queue ahead of streams.
const (
	RoleStreams Role = "streams"
	RolePackets Role = "packets"
	RoleService Role = "service"
)

// Hello is what the dialling end reports about itself.
type Hello struct {
	Role     Role   `json:"role"`
	Version  string `json:"version,omitempty"`  // of the binary
	Instance string `json:"instance,omitempty"` // distinguishes processes that have the same certificate
}

// offer and answer are the only messages before the frames. They are JSON, so that they can grow.
type offer struct {
	Hello
	Oldest int `json:"oldest"`
	Newest int `json:"newest"`
}

// Replica is a gateway's position among its cluster's gateways. It is zero if there is only one.
type Replica struct {
	Gateways int `json:"gateways,omitempty"`
	Member   int `json:"member,omitempty"`
}

type answer struct {
	Replica
	Protocol int    `json:"protocol,omitempty"`
	Refusal  string `json:"refusal,omitempty"`
}

// Refusal is the peer's own reason for rejecting a connection or a stream. It is one printable line.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Printable makes text from a peer safe in a log, a terminal or a status line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text[:min(len(text), maxText)])
}

// conn is TLS on top of a batchConn.
type conn struct {
	batchConn *batchConn
	tls       io.ReadWriter
}

func handshakeTLS(
	ctx context.Context, c net.Conn, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn, exchange func(*tls.Conn) error,
) (conn, error) {
	config = config.Clone()
	config.MinVersion = tls.VersionTLS13
	config.DynamicRecordSizingDisabled = true
	config.SessionTicketsDisabled = true
	w := &batchConn{Conn: c}
	t := side(w, config)
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err := exchange(t)
	if !stop() {
		err = fmt.Errorf("the handshake did not finish: %w", context.Cause(ctx))
	}
	if err != nil {
		c.Close()
	}
	return conn{w, t}, err
}

// Connect starts a session on a connection to a gateway. It closes c if it fails; ctx bounds only the handshake.
func Connect(ctx context.Context, c net.Conn, config *tls.Config, hello Hello, opts Options) (*Session, error) {
	var a answer
	conn, err := handshakeTLS(ctx, c, config, tls.Client, func(t *tls.Conn) error {
		if err := writeMessage(t, offer{hello, oldestProtocol, newestProtocol}); err != nil {
			return err
		}
		if err := readMessage(t, &a); err != nil {
			return err
		}
		if a.Refusal != "" {
			return Refusal(Printable(a.Refusal))
		}
		if a.Protocol < oldestProtocol || a.Protocol > newestProtocol {
			return protocolError("it chose version %d, which was not offered", a.Protocol)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s := newSession(conn, true, opts)
	s.Replica = a.Replica
	return s, nil
}

// PendingSession is an authenticated peer that waits to be admitted or refused.
type PendingSession struct {
	Hello
	Certificate *x509.Certificate
	// Replica is what Admit sends to the peer.
	Replica Replica

	conn     conn
	protocol int
}

// Handshake is the gateway's half of Connect. The certificate is verified against config.ClientCAs.
func Handshake(ctx context.Context, c net.Conn, config *tls.Config) (*PendingSession, error) {
	config = config.Clone()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	var pending PendingSession
	var err error
	pending.conn, err = handshakeTLS(ctx, c, config, tls.Server, func(t *tls.Conn) error {
		var o offer
		err := readMessage(t, &o)
		if err != nil {
			return err
		}
		pending.Hello, pending.Certificate = o.Hello, t.ConnectionState().PeerCertificates[0]
		pending.protocol, err = negotiate(o.Oldest, o.Newest)
		if err != nil {
			_ = writeMessage(t, answer{Refusal: err.Error()})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	pending.Version = Printable(pending.Version[:min(len(pending.Version), 64)])
	return &pending, nil
}

// negotiate picks the newest protocol that both ends speak.
func negotiate(oldest, newest int) (int, error) {
	switch {
	case newest < oldestProtocol:
		return 0, fmt.Errorf("the agent speaks tunnel protocol %d at most, and the gateway needs %d; upgrade wetdock on the machine", newest, oldestProtocol)
	case oldest > newestProtocol:
		return 0, fmt.Errorf("the agent needs tunnel protocol %d, and the gateway speaks %d at most; upgrade the service", oldest, newestProtocol)
	}
	return min(newest, newestProtocol), nil
}

// Admit accepts the peer without waiting. The peer gets the answer when the session first runs or sends.
func (c *PendingSession) Admit(opts Options) *Session {
	s := newSession(c.conn, false, opts)
	if err := writeMessage(c.conn.tls, answer{Replica: c.Replica, Protocol: c.protocol}); err != nil {
		s.Close(err)
	}
	return s
}

// Refuse sends the peer the reason, and closes the connection.
func (c *PendingSession) Refuse(reason string) {
	_ = writeMessage(c.conn.tls, answer{Refusal: reason})
	c.conn.batchConn.Close()
}

func writeMessage(w io.Writer, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...))
	return err
}

func readMessage(r io.Reader, v any) error {
	var size [2]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return err
	}
	n := binary.BigEndian.Uint16(size[:])
	if n > 8<<10 {
		return protocolError("its handshake message claims %d bytes", n)
	}
	body := make([]byte, n)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, v); err != nil {
		return protocolError("its handshake message is unreadable: %v", err)
	}
	return nil
}
