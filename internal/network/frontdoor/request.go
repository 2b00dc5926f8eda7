//go:build linux

package frontdoor

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/wetdock/wetdock/internal/wire"
)

// A relayed connection begins with a version (1 byte), a length (2) and a Request in JSON, which can grow.
// The backend answers with one byte, or with answerWait and later another. The client's bytes follow only after answerYes.
const (
	relayVersion = 1
	maxRequest   = 1 << 10

	answerYes     = 'y'
	answerNo      = 'n'
	answerWait    = 'w'
	answerVersion = 'v'

	// answerTimeout is for the first answer, which takes no work.
	answerTimeout = 5 * time.Second
)

// ErrRefused means that the backend is reachable, and will not take the client.
var ErrRefused = errors.New("the backend does not take this client")

// Request is what a front door reports about a client. The backend trusts it, so only front doors may reach that port.
type Request struct {
	Door wire.Door `json:"door"`
	// PlaneID lets a pod refuse what was meant for an earlier holder of its address.
	PlaneID string         `json:"plane,omitempty"`
	From    netip.AddrPort `json:"from"`
	To      netip.AddrPort `json:"to"`
}

// Ask returns nil once the backend on c takes the client. It calls waiting if the backend is reachable but not ready. It
// closes c if it fails.
func (r Request) Ask(ctx context.Context, c net.Conn, waiting func()) error {
	stop := context.AfterFunc(ctx, func() { c.Close() })
	err := r.ask(c, waiting)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		c.Close()
	}
	return err
}

func (r Request) ask(c net.Conn, waiting func()) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_ = c.SetDeadline(time.Now().Add(answerTimeout))
	if _, err := c.Write(append(binary.BigEndian.AppendUint16([]byte{relayVersion}, uint16(len(body))), body...)); err != nil {
		return err
	}
	for {
		var answer [1]byte
		if _, err := io.ReadFull(c, answer[:]); err != nil {
			return err
		}
		_ = c.SetDeadline(time.Time{})
		switch answer[0] {
		case answerYes:
			return nil
		case answerWait:
			waiting()
		case answerNo:
			return ErrRefused
		default:
			return fmt.Errorf("%w: it does not speak version %d of the relay; use the images of one release", ErrRefused, relayVersion)
		}
	}
}

var errVersion = errors.New("the request is not from a front door of this release")

func readRequest(c io.Reader) (r Request, err error) {
	var head [3]byte
	if _, err := io.ReadFull(c, head[:]); err != nil {
		return r, err
	}
	size := binary.BigEndian.Uint16(head[1:])
	if head[0] != relayVersion || size > maxRequest {
		return r, errVersion
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c, body); err != nil {
		return r, err
	}
	if err := json.Unmarshal(body, &r); err != nil {
		return r, err
	}
	if !r.From.IsValid() || !r.To.IsValid() {
		return r, errors.New("the request lacks the client's addresses")
	}
	return r, nil
}
