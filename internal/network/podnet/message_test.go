package podnet

import (
	"net/netip"
	"testing"

	"pgregory.net/rapid"
)

var someAddr, otherAddr = netip.MustParseAddr("192.168.1.10"), netip.MustParseAddr("10.208.4.3")

func TestDirectProbeOpensOnlyIntactAndWithItsKey(t *testing.T) {
	secret := []byte("secret")
	rapid.Check(t, func(t *rapid.T) {
		sent := probe{
			kind: kind(rapid.IntRange(0, int(directKinds)-1).Draw(t, "kind")), pong: rapid.Bool().Draw(t, "pong"),
			nonce: rapid.Uint64().Draw(t, "nonce"), size: rapid.IntRange(smallProbe, MTU).Draw(t, "size"),
		}
		k := keyFor(secret, "a")
		b := sent.sign(someAddr, k)
		if got, from, ok := verify(b, k); !ok || got != sent || from != someAddr {
			t.Fatalf("got %+v from %v (%t), want %+v", got, from, ok, sent)
		}
		if _, _, ok := verify(b, keyFor(secret, "b")); ok {
			t.Fatal("another peer's key opened it")
		}
		if _, _, ok := verify(b[:rapid.IntRange(0, len(b)-1).Draw(t, "cut")], k); ok {
			t.Fatal("a part of it was accepted")
		}
		b[rapid.IntRange(0, messageLength-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "flip")
		if _, _, ok := verify(b, k); ok {
			t.Fatal("it was accepted after a change")
		}
	})
}

func TestRelayedProbe(t *testing.T) {
	sent, k := probe{kind: byRelay, pong: true}, keyFor([]byte("secret"), "a")
	packet := sent.relayed(someAddr, otherAddr, k)
	if got, from, given, ok := parseRelayed(packet); !ok || got != sent || from != someAddr || given != k {
		t.Errorf("got %+v from %v with key %x (%t)", got, from, given, ok)
	}
	if checksum(packet[:ipHeaderLength]) != 0 || int(packet[3]) != len(packet) {
		t.Errorf("the IP header is wrong: %x", packet)
	}
	for size := range packet {
		if _, _, _, ok := parseRelayed(packet[:size]); ok {
			t.Errorf("its first %d bytes were accepted", size)
		}
	}
	// The relay must not stand in for a direct path.
	if _, _, _, ok := parseRelayed(probe{kind: byRoute}.relayed(someAddr, otherAddr, k)); ok {
		t.Error("a probe of the route was accepted from the relay")
	}
}
