package edge

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// Survey inspects the host. It lists listeners only if one of the host's addresses is in pooled.
func Survey(serviceID string, pooled []netipx.IPRange) (h Host, err error) {
	links, errLinks := rtnetlink.Dump(netlink.LinkList)
	addresses, errAddresses := rtnetlink.Dump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_V4) })
	if err := errors.Join(errLinks, errAddresses); err != nil {
		return h, fmt.Errorf("list the host's addresses: %w", err)
	}
	names := map[int]string{}
	for _, link := range links {
		names[link.Attrs().Index] = link.Attrs().Name
		h.Links = append(h.Links, link.Attrs().Name)
	}
	shared := false
	for _, a := range addresses {
		link, address := names[a.LinkIndex], rtnetlink.Prefix(a.IPNet)
		if !strings.HasPrefix(link, LinkPrefix(serviceID)) && !address.Addr().IsLoopback() {
			h.Addresses = append(h.Addresses, LinkAddress{link, address})
			shared = shared || slices.ContainsFunc(pooled, func(r netipx.IPRange) bool { return r.Contains(address.Addr()) })
		}
	}
	h.Gateways, err = gateways()
	if err != nil || !shared {
		return h, err
	}
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		found, err := listeners(table)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // The kernel may lack IPv6.
			return h, fmt.Errorf("list the host's listeners: %w", err)
		}
		h.Listeners = append(h.Listeners, found...)
	}
	return h, nil
}

// gateways reads the main table from /proc, which avoids listing every virtual service's route.
func gateways() (found []netip.Addr, err error) {
	err = scanProc("route", func(fields []string) bool {
		if via, ok := procAddress(fields[2]); ok && !via.IsUnspecified() && !slices.Contains(found, via) {
			found = append(found, via)
		}
		return true
	})
	return found, err
}

func listeners(table string) (found []Listener, err error) {
	udp, state := strings.HasPrefix(table, "udp"), unix.BPF_TCP_LISTEN
	if udp {
		state = unix.BPF_TCP_CLOSE // bound, and not connected
	}
	err = scanProc(table, func(fields []string) bool {
		if fields[3] != fmt.Sprintf("%02X", state) {
			return udp // TCP's listeners come first, and its connections may be very many.
		}
		host, port, _ := strings.Cut(fields[1], ":")
		addr, ok := procAddress(host)
		if number, err := strconv.ParseUint(port, 16, 16); ok && err == nil {
			found = append(found, Listener{addr, Port{udp, uint16(number)}})
		}
		return true
	})
	return found, err
}

// scanProc calls each with the fields of every row of a table in /proc/net, until each returns false.
func scanProc(table string, each func(fields []string) bool) error {
	f, err := os.Open("/proc/thread-self/net/" + table)
	if err != nil {
		return err
	}
	defer f.Close()
	rows := bufio.NewScanner(f)
	for rows.Scan(); rows.Scan(); { // The first row is the heading.
		if fields := strings.Fields(rows.Text()); len(fields) > 3 && !each(fields) {
			break
		}
	}
	return rows.Err()
}

// procAddress parses an address that is written as 32-bit words in the CPU's byte order.
func procAddress(text string) (netip.Addr, bool) {
	raw, _ := hex.DecodeString(text) // Truncated text gives no address.
	for word := range slices.Chunk(raw, 4) {
		if len(word) == 4 {
			binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
		}
	}
	addr, ok := netip.AddrFromSlice(raw)
	return addr.Unmap(), ok
}
