//go:build linux

package tunnel

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func frame(typ frameType, stream uint32, payload ...byte) []byte {
	return appendFrame(nil, typ, stream, payload)
}

func count(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }

// plain is a session with no TLS, whose peer the test plays.
func plain(c net.Conn, opts Options) *Session {
	w := &batchConn{Conn: c}
	return newSession(conn{w, w}, false, opts)
}

// replay runs a session on a fixed input.
func replay(input []byte, handle func(*Stream)) (*Session, error) {
	a, b := net.Pipe()
	defer b.Close()
	w := &batchConn{Conn: a}
	s := newSession(conn{w, struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(input), io.Discard}}, false, Options{Handle: handle, Packet: func([]byte) {}})
	return s, s.Run(context.Background())
}

var (
	opening   = frame(frameOpen, 1, byte(KindAPI))
	badInputs = map[string][][]byte{
		"oversized frame":     {header{frameData, maxPayload + 1, 1}.appendTo(nil)},
		"oversized packet":    {header{framePacket, maxPacket + 1, 0}.appendTo(nil)},
		"open without a kind": {frame(frameOpen, 1)},
		"short credit":        {frame(frameCredit, 1, 1)},
		"id of the other end": {frame(frameOpen, 2, 1)},
		"id in use":           {opening, opening},
		"data past credit":    {opening, frame(frameData, 1, make([]byte, initialWindow+1)...)},
		"data after the end":  {opening, frame(frameFin, 1), frame(frameData, 1, 1)},
		"too much credit":     {opening, frame(frameCredit, 1, count(maxWindow)...)},
		"release of too much": {opening, frame(frameRelease, 1, count(1)...)},
	}
)

func TestBadFramesEndTheSession(t *testing.T) {
	for name, frames := range badInputs {
		if _, err := replay(bytes.Join(frames, nil), func(*Stream) {}); !errors.Is(err, errProtocol) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUnknownFramesAndStreamsAreSkipped(t *testing.T) {
	var got []byte
	_, err := replay(bytes.Join([][]byte{
		opening, frame(200, 1, 1, 2, 3), frame(frameData, 7, 'x'), frame(frameData, 1, 'o', 'k'), frame(frameFin, 1),
	}, nil), func(st *Stream) { got, _ = io.ReadAll(st) })
	if string(got) != "ok" || !errors.Is(err, errPeerClosed) {
		t.Fatalf("read %q, and ended with %v", got, err)
	}
}

func FuzzFrames(f *testing.F) {
	for _, frames := range badInputs {
		if input := bytes.Join(frames, nil); len(input) < 100 {
			f.Add(input)
		}
	}
	f.Add(bytes.Join([][]byte{
		opening, frame(frameData, 1, 'a'), frame(frameCredit, 1, count(9)...), frame(framePing, 0, make([]byte, 8)...),
		frame(framePong, 0, make([]byte, 8)...), frame(framePacket, 0, 0x45), frame(frameFin, 1), frame(frameReset, 1, 'r'),
	}, nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		s, err := replay(input, func(st *Stream) {
			_, _ = io.Copy(st, st)
			st.Close()
		})
		if !errors.Is(err, errProtocol) && !errors.Is(err, errPeerClosed) {
			t.Errorf("ended with %v", err)
		}
		if streams, grown := s.inUse(); streams != 0 || grown != 0 {
			t.Errorf("%d streams and %d bytes were never given back", streams, grown)
		}
	})
}

func TestPeerThatAsksButNeverReadsIsCutOff(t *testing.T) {
	a, b := net.Pipe()
	defer b.Close()
	pings := bytes.Repeat(frame(framePing, 0, make([]byte, 8)...), 2*maxQueued/16)
	go func() { _, _ = b.Write(pings) }()
	if err := plain(a, Options{}).Run(t.Context()); !errors.Is(err, errNotReading) {
		t.Fatal(err)
	}
}

func TestPacketsAreDroppedWhenTheLinkIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := net.Pipe()
		var arrived atomic.Int64
		sender, receiver := plain(a, Options{}), plain(b, Options{Packet: func(p []byte) { arrived.Add(int64(len(p))) }})
		go func() { _ = sender.Run(t.Context()) }()
		var taken int64
		for range 2000 {
			if sender.SendPacket(make([]byte, 1400)) {
				taken += 1400
			}
		}
		go func() { _ = receiver.Run(t.Context()) }()
		synctest.Wait()
		if taken == 0 || taken > 2*maxQueuedPackets || arrived.Load() != taken {
			t.Fatalf("%d bytes were taken, and %d arrived", taken, arrived.Load())
		}
	})
}

func TestLiveness(t *testing.T) {
	for name, peer := range map[string]func(context.Context, net.Conn){
		"an idle peer": func(ctx context.Context, c net.Conn) { _ = plain(c, Options{}).Run(ctx) },
		"a slow link, on which one frame takes minutes": func(ctx context.Context, c net.Conn) {
			for _, b := range frame(frameData, 1, make([]byte, 1000)...) {
				_, _ = c.Write([]byte{b})
				select {
				case <-time.After(3 * time.Second):
				case <-ctx.Done():
					return
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a, b := net.Pipe()
				ctx, fallSilent := context.WithCancel(t.Context())
				s := plain(a, Options{})
				go func() { _ = s.Run(t.Context()) }()
				go peer(ctx, unclosable{b})
				time.Sleep(time.Minute)
				if s.Err() != nil {
					t.Fatalf("false alarm: %v", s.Err())
				}
				fallSilent()
				time.Sleep(4900 * time.Millisecond)
				if !errors.Is(s.Err(), errSilent) {
					t.Fatalf("after 5 s of silence: %v", s.Err())
				}
			})
		})
	}
}

type unclosable struct{ net.Conn }

func (unclosable) Close() error { return nil }

func TestUnreadBytesAreASignOfLife(t *testing.T) {
	t.Parallel()
	stuck := make(chan struct{})
	p := newPair(t, Options{Packet: func([]byte) { <-stuck }})
	p.near.SendPacket([]byte{1})
	select {
	case <-p.far.Context().Done():
		t.Errorf("the end that did not read blamed its peer: %v", p.far.Err())
	case <-time.After((silentTicks + 2) * tick):
	}
	close(stuck)
}

func TestNegotiation(t *testing.T) {
	for name, c := range map[string]struct {
		offer string
		want  string
	}{
		"a newer agent":          {`{"role":"streams","oldest":1,"newest":9,"novelty":true}`, `"protocol":1`},
		"one that is too new":    {`{"oldest":8,"newest":9}`, "upgrade the service"},
		"one that is too old":    {`{"oldest":0,"newest":0}`, "upgrade wetdock on the machine"},
		"one that is unreadable": {`<html>`, ""},
	} {
		a, b := tcpPair()
		config, answer := testConfig(t), make(chan string, 1)
		go func() {
			client := tls.Client(a, config)
			defer client.Close()
			_, _ = client.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(c.offer))), c.offer...))
			reply := make([]byte, 1024)
			n, _ := client.Read(reply)
			answer <- string(reply[:n])
		}()
		if pending, err := Handshake(t.Context(), b, config); err == nil {
			_ = pending.Admit(Options{}).Run(t.Context())
		}
		if got := <-answer; !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s got %q, want %q", name, got, c.want)
		}
	}
}
