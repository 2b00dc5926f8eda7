//go:build linux

package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestManyStreamsCarryTheirOwnDataBothWays(t *testing.T) {
	forEachMode(t, func(t *testing.T, p *pair, open func() (near, far halfCloser)) {
		var g errgroup.Group
		var all []net.Conn
		for i, size := range []int{0, 1, initialWindow, initialWindow + 1, maxPayload, maxFrame, 1 << 20, 3<<20 + 7} {
			near, far := open()
			all = append(all, near, far)
			g.Go(func() error { return transfer(near, far, noise(byte(i), size)) })
			g.Go(func() error { return transfer(far, near, noise(byte(100+i), size)) })
		}
		if err := g.Wait(); err != nil {
			t.Fatal(err)
		}
		for _, c := range all {
			c.Close()
		}
		p.awaitSettled()
	})
}

func TestReplyAfterHalfClose(t *testing.T) {
	forEachMode(t, func(t *testing.T, _ *pair, open func() (near, far halfCloser)) {
		near, far := open()
		if err := transfer(near, far, []byte("question")); err != nil {
			t.Fatal(err)
		}
		if err := transfer(far, near, noise(1, 1<<20)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestDataWrittenBeforeCloseArrives(t *testing.T) {
	forEachMode(t, func(t *testing.T, _ *pair, open func() (near, far halfCloser)) {
		for i := range 20 {
			from, to := open()
			if i%2 == 0 {
				from, to = to, from
			}
			data := noise(byte(i), 40_000*i)
			go func() {
				_, _ = from.Write(data)
				from.Close()
			}()
			if got, err := io.ReadAll(to); err != nil || string(got) != string(data) {
				t.Fatalf("got %d of %d bytes, and %v", len(got), len(data), err)
			}
		}
	})
}

func TestStalledReaderHoldsOnlyItsWindow(t *testing.T) {
	forEachMode(t, func(t *testing.T, p *pair, open func() (near, far halfCloser)) {
		stalled, source := open()
		data, sent := noise(1, 24<<20), 0
		for {
			_ = source.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
			n, err := source.Write(data[sent:])
			sent += n
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("a stream that nobody reads took %d bytes: %v", sent, err)
			}
			if n == 0 {
				break
			}
		}
		near, far := open()
		if err := transfer(far, near, noise(2, 2<<20)); err != nil {
			t.Fatalf("beside a stalled stream: %v", err)
		}
		_ = source.CloseWrite()
		if got, err := io.ReadAll(stalled); err != nil || string(got) != string(data[:sent]) {
			t.Fatalf("after the stall: %d of %d bytes, and %v", len(got), sent, err)
		}
	})
}

func TestABrokenSessionIsNotACleanEnd(t *testing.T) {
	forEachMode(t, func(t *testing.T, p *pair, open func() (near, far halfCloser)) {
		_, far := open()
		p.near.Close(errors.New("unplugged"))
		if _, err := io.ReadAll(far); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("read: %v", err)
		}
		p.awaitSettled()
	})
}

func TestClientThatLeavesFreesTheStreamOfAHungServer(t *testing.T) {
	forEachMode(t, func(t *testing.T, p *pair, open func() (near, far halfCloser)) {
		for _, halfFirst := range []bool{false, true} {
			client, server := open()
			if halfFirst {
				if err := transfer(client, server, []byte("hello?")); err != nil {
					t.Fatal(err)
				}
			}
			client.Close()
			if st, ok := server.(*Stream); ok {
				context.AfterFunc(st.Context(), func() { st.Close() })
			}
			p.awaitSettled()
		}
	})
}

func TestCloseDuringWriteHarmsNoOtherStream(t *testing.T) {
	p := newPair(t, Options{})
	for range 1000 {
		near, far := p.streams()
		_ = far.CloseWrite()
		_, _ = io.ReadAll(near)
		go func() {
			for _, err := near.Write([]byte{1}); err == nil; {
				_, err = near.Write([]byte{1})
			}
		}()
		must(far.Read(make([]byte, 1)))
		near.Close()
		must(io.ReadAll(far))
	}
}

func TestReaderThatLeavesStopsAnEndlessWriter(t *testing.T) {
	forEachMode(t, func(t *testing.T, _ *pair, open func() (near, far halfCloser)) {
		near, far := open()
		go func() {
			_, _ = io.CopyN(io.Discard, near, 1<<20)
			near.Close()
		}()
		for block := make([]byte, 64<<10); ; {
			if _, err := far.Write(block); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal("the writer never learnt that its reader had gone")
			} else if err != nil {
				return
			}
		}
	})
}

func TestJoinOfTwoSockets(t *testing.T) {
	client, a := tcpPair()
	b, server := tcpPair()
	defer client.Close()
	defer server.Close()
	var g errgroup.Group
	g.Go(func() error { Join(a, b); return nil })
	if err := errors.Join(transfer(client, server, noise(1, 1<<20)), transfer(server, client, noise(2, 1<<20)), g.Wait()); err != nil {
		t.Fatal(err)
	}
}

func TestRefusalIsOnePrintableLine(t *testing.T) {
	p := newPair(t, Options{Handle: func(st *Stream) { st.Refuse("no " + st.Target + "\r\nX: \x1b" + strings.Repeat("x", 5000)) }})
	_, err := p.near.Dial(t.Context(), KindDial, "way")
	if r, _ := errors.AsType[Refusal](err); !strings.HasPrefix(string(r), "no way  X:  x") || len(r) > maxText {
		t.Fatalf("dial: %.60v", err)
	}
	if _, err := p.near.Open(KindDial, strings.Repeat("x", maxText+1)); err == nil {
		t.Fatal("an oversized target was sent")
	}
	p.awaitSettled()
}

func TestAbandonedDialEndsTheHandler(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	p := newPair(t, Options{Handle: func(st *Stream) {
		giveUp()
		<-st.Context().Done()
		st.Close()
	}})
	if _, err := p.near.Dial(ctx, KindDial, "slow"); !errors.Is(err, context.Canceled) {
		t.Fatalf("dial: %v", err)
	}
	p.awaitSettled()
}

func TestDeadlineInterruptsAndCanBeLifted(t *testing.T) {
	near, far := newPair(t, Options{}).streams()
	_ = near.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read: %v", err)
	}
	_ = near.SetReadDeadline(time.Time{})
	if err := transfer(far, near, []byte("late")); err != nil {
		t.Fatal(err)
	}
}

func TestStreamLimitsLeaveRoomForTheOtherDirection(t *testing.T) {
	p := newPair(t, Options{})
	for range maxStreams {
		must(p.near.Open(KindAPI, ""))
	}
	if _, err := p.near.Open(KindAPI, ""); err == nil || !strings.Contains(err.Error(), "limit of 2048") {
		t.Fatalf("one stream too many: %v", err)
	}
	if _, err := p.far.Dial(t.Context(), KindDial, "kubelet"); err != nil {
		t.Fatal(err)
	}
}

func TestSessionsShareABudget(t *testing.T) {
	budget := NewBudget(1, 0)
	first, second := newPair(t, Options{Budget: budget}), newPair(t, Options{Budget: budget})
	near, far := first.streams()
	if _, err := second.near.Dial(t.Context(), KindDial,
		""); err == nil || !strings.Contains(err.Error(), "cluster's tunnels are at their limit") {
		t.Fatalf("past the budget: %v", err)
	}
	if err := transfer(near, far, noise(1, 1<<20)); err != nil {
		t.Fatal(err)
	}
	if _, grown := first.far.inUse(); grown != 0 {
		t.Fatalf("a window grew by %d bytes with no budget for it", grown)
	}
	far.Close()
	second.streams()
}

func TestIdleStreamGivesItsWindowBack(t *testing.T) {
	t.Parallel()
	p := newPair(t, Options{})
	near, far := p.streams()
	go func() { _, _ = near.Write(make([]byte, 2<<20)) }()
	must(io.CopyN(io.Discard, far, 2<<20))
	if _, grown := p.far.inUse(); grown == 0 {
		t.Fatal("a busy stream's window did not grow")
	}
	nstest.Eventually(t, testTimeout, func() error {
		if _, grown := p.far.inUse(); grown != 0 {
			return fmt.Errorf("it still holds %d bytes", grown)
		}
		return nil
	})
	if err := transfer(near, far, noise(1, 2<<20)); err != nil {
		t.Fatal(err)
	}
}

func TestStreamIDsWrapAround(t *testing.T) {
	p := newPair(t, Options{})
	firstNear, firstFar := p.streams()
	p.near.mu.Lock()
	p.near.nextID = math.MaxUint32
	p.near.mu.Unlock()
	p.streams()
	near, far := p.streams()
	if err := errors.Join(transfer(near, far, []byte("new")), transfer(firstNear, firstFar, []byte("old"))); err != nil {
		t.Fatal(err)
	}
}
