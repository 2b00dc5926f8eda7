package podnet

import (
	"encoding/binary"
	"net/netip"
)

// WrapOverhead is the length of the header before a load balancer's packet on the relay. The packet's own addresses are a
// client's and the load balancer's, so it travels as IP in IP, between the router's wetdock address and a machine's.
const WrapOverhead = ipHeaderLength

const ipInIP = 4

// Wrap fills in the first WrapOverhead bytes of packet.
func Wrap(packet []byte, from, to netip.Addr) { putHeader(packet, len(packet), ipInIP, from, to) }

// Unwrap returns the inner packet of a relayed packet, and its sender, which the gateway has authenticated.
func Unwrap(packet []byte) (inner []byte, from netip.Addr, ok bool) {
	if !isIPv4(packet) || packet[0]&0xf != ipHeaderLength/4 || packet[9] != ipInIP || !isIPv4(packet[WrapOverhead:]) {
		return nil, netip.Addr{}, false
	}
	return packet[WrapOverhead:], netip.AddrFrom4([4]byte(packet[12:])), true
}

func putHeader(b []byte, length int, protocol byte, from, to netip.Addr) {
	b = b[:ipHeaderLength]
	clear(b)
	b[0] = 4<<4 | ipHeaderLength/4
	b[8] = 64
	b[9] = protocol
	binary.BigEndian.PutUint16(b[2:], uint16(length))
	copy(b[12:], from.AsSlice())
	copy(b[16:], to.AsSlice())
	binary.BigEndian.PutUint16(b[10:], checksum(b))
}
