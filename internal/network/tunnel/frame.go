//go:build linux

package tunnel

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A frame is a header of type (1 byte), payload length (3) and stream id (4), and then the payload.
const (
	headerSize = 8
	maxFrame   = 128 << 10 // with its header, so that it fills whole TLS records
	maxPayload = maxFrame - headerSize
	maxText    = 1024 // of a target or a reason
	maxPacket  = 1<<16 - 1
)

type frameType uint8

// Receivers skip types that they do not know.
const (
	frameOpen    frameType = iota + 1 // a Kind and a target
	frameAccept                       // the target was reached
	frameData                         // spends credit
	frameFin                          // no more data in this direction
	frameReset                        // the sender has closed the stream; holds the reason
	frameCredit                       // the peer may send this many more bytes
	frameRelease                      // an idle sender hands this much credit back
	framePing                         // holds the sender's timestamp
	framePong                         // echoes the timestamp
	framePacket                       // an IP packet, outside any stream
)

var errProtocol = errors.New("the peer broke the tunnel protocol")

func protocolError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errProtocol, fmt.Sprintf(format, args...))
}

type header struct {
	typ    frameType
	length int
	stream uint32
}

func (h header) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(h.typ)<<24|uint32(h.length))
	return binary.BigEndian.AppendUint32(b, h.stream)
}

func appendFrame(b []byte, typ frameType, stream uint32, payload []byte) []byte {
	return append(header{typ, len(payload), stream}.appendTo(b), payload...)
}

// parseHeader refuses a length that the frame's type cannot have, before any of the payload is read.
func parseHeader(b *[headerSize]byte) (header, error) {
	h := header{
		typ:    frameType(b[0]),
		length: int(binary.BigEndian.Uint32(b[:4]) & (1<<24 - 1)),
		stream: binary.BigEndian.Uint32(b[4:]),
	}
	if least, most := h.typ.lengths(); h.length < least || h.length > most {
		return header{}, protocolError("a frame of type %d cannot hold %d bytes", h.typ, h.length)
	}
	return h, nil
}

func (t frameType) lengths() (least, most int) {
	switch t {
	case frameOpen:
		return 1, 1 + maxText
	case frameAccept, frameFin:
		return 0, 0
	case frameReset:
		return 0, maxText
	case frameCredit, frameRelease:
		return 4, 4
	case framePing, framePong:
		return 8, 8
	case framePacket:
		return 1, maxPacket
	default:
		return 0, maxPayload
	}
}
