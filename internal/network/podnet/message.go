package podnet

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
)

// A probe is a ping, or the pong that answers it over the same path at the same size.
//
// The gateway authenticates the sender of a relayed packet, so probes over the relay hand out keys: each machine gives
// each peer its own. A direct probe is signed with the key that its receiver gave its sender. So anyone else who holds a
// peer's real address, or claims to, can neither ping nor answer in the peer's name.
//
//	version, pong, kind, unused   1 byte each
//	nonce                         8
//	sender's real address         4, direct only
//	key or signature              16
//	padding
const (
	messageVersion = 1
	signedLength   = 16
	messageLength  = signedLength + len(key{})

	ipHeaderLength  = 20
	udpHeaderLength = 8
	// smallProbe is the size of a packet with an unpadded direct probe.
	smallProbe = ipHeaderLength + udpHeaderLength + messageLength

	// relayProtocol, one of IP's two for experiments, marks probes among relayed packets. The machine's own
	// packets of this protocol are not relayed, so that no pod can pose as the agent.
	relayProtocol = 253
)

// kind is a Path as an index, and as probes encode it. Lower is better.
type kind uint8

const (
	byRoute kind = iota
	byVXLAN
	byRelay

	directKinds = byRelay
)

var paths = [...]Path{byRoute: PathRoute, byVXLAN: PathVXLAN, byRelay: PathRelay}

type key [16]byte

// keyFor derives the key that the holder of secret gives a peer.
func keyFor(secret []byte, peerID string) key {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(peerID))
	return key(mac.Sum(nil))
}

type probe struct {
	kind  kind
	pong  bool
	nonce uint64
	size  int // of the whole IP packet; direct only
}

func (p probe) header(length int) []byte {
	b := make([]byte, length)
	b[0], b[2] = messageVersion, byte(p.kind)
	if p.pong {
		b[1] = 1
	}
	binary.BigEndian.PutUint64(b[4:], p.nonce)
	return b
}

func parseHeader(b []byte) (probe, bool) {
	if len(b) < messageLength || b[0] != messageVersion || b[1] > 1 || kind(b[2]) > byRelay {
		return probe{}, false
	}
	return probe{kind: kind(b[2]), pong: b[1] == 1, nonce: binary.BigEndian.Uint64(b[4:])}, true
}

// sign builds the UDP payload of a direct probe that leaves from the real address from.
func (p probe) sign(from netip.Addr, k key) []byte {
	b := p.header(p.size - ipHeaderLength - udpHeaderLength)
	copy(b[12:], from.AsSlice())
	copy(b[signedLength:], signature(b, k))
	return b
}

// verify parses a direct probe, if it is signed with k.
func verify(b []byte, k key) (p probe, from netip.Addr, ok bool) {
	p, ok = parseHeader(b)
	if !ok || p.kind == byRelay || !hmac.Equal(b[signedLength:messageLength], signature(b, k)) {
		return probe{}, netip.Addr{}, false
	}
	p.size = ipHeaderLength + udpHeaderLength + len(b)
	return p, netip.AddrFrom4([4]byte(b[12:])), true
}

// signature covers the length too, because that is what a padded probe verifies.
func signature(b []byte, k key) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write(b[:signedLength])
	mac.Write(binary.BigEndian.AppendUint16(nil, uint16(len(b))))
	return mac.Sum(nil)[:len(k)]
}

// relayed builds the IP packet of a probe over the relay, which gives its receiver k.
func (p probe) relayed(src, dst netip.Addr, k key) []byte {
	b := make([]byte, ipHeaderLength, ipHeaderLength+messageLength)
	putHeader(b, cap(b), relayProtocol, src, dst)
	return append(append(b, p.header(signedLength)...), k[:]...)
}

func parseRelayed(packet []byte) (p probe, src netip.Addr, k key, ok bool) {
	if !isIPv4(packet) || !isProbe(packet) || packet[0]&0xf != ipHeaderLength/4 {
		return probe{}, netip.Addr{}, key{}, false
	}
	b := packet[ipHeaderLength:]
	if p, ok = parseHeader(b); !ok || p.kind != byRelay {
		return probe{}, netip.Addr{}, key{}, false
	}
	return p, netip.AddrFrom4([4]byte(packet[12:])), key(b[signedLength:]), true
}

func isIPv4(packet []byte) bool { return len(packet) >= ipHeaderLength && packet[0]>>4 == 4 }

func isProbe(ipv4 []byte) bool { return ipv4[9] == relayProtocol }

func checksum(header []byte) uint16 {
	var sum uint32
	for i := 0; i < len(header); i += 2 {
		sum += uint32(binary.BigEndian.Uint16(header[i:]))
	}
	sum = sum>>16 + sum&0xffff
	return ^uint16(sum + sum>>16)
}
