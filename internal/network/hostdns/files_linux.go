package hostdns

import (
	"iter"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

const maxServers = 3 // as many as the C library uses

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// watchedFile is a file that is parsed again whenever it, or its symlink's target, has changed. A missing file counts as empty.
type watchedFile[T any] struct {
	path  string
	parse func(text string) T

	mu    sync.Mutex
	info  os.FileInfo // of the file that value came from, or nil if it must be read again
	value T
}

func watch[T any](path string, parse func(string) T) *watchedFile[T] {
	return &watchedFile[T]{path: path, parse: parse}
}

func (w *watchedFile[T]) get() T {
	info, err := os.Stat(w.path)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && w.info != nil && os.SameFile(info, w.info) && info.ModTime().Equal(w.info.ModTime()) && info.Size() == w.info.Size() {
		return w.value
	}
	data, readErr := os.ReadFile(w.path)
	w.value, w.info = w.parse(string(data)), nil
	// Time stamps are coarse: a file that was written just now can change again and keep its stamp.
	if err == nil && readErr == nil && time.Since(info.ModTime()).Abs() > time.Second {
		w.info = info
	}
	return w.value
}

// parseHosts returns each name's IPv4 addresses. A name on loopback means this host, which machines reach at the address host.
func parseHosts(text string, host netip.Addr) map[string][]netip.Addr {
	names := map[string][]netip.Addr{"localhost.": {loopback}}
	for words := range lines(text) {
		address, err := netip.ParseAddr(words[0])
		if address = address.Unmap(); address.IsLoopback() {
			address = host
		}
		if err != nil || !address.Is4() {
			continue
		}
		for _, word := range words[1:] {
			// localhost always means the client itself.
			if name := dns.CanonicalName(word); name != "localhost." && !slices.Contains(names[name], address) {
				names[name] = append(names[name], address)
			}
		}
	}
	return names
}

func parseServers(text string) []netip.AddrPort {
	var servers []netip.AddrPort
	for words := range lines(text) {
		if len(words) < 2 || !strings.EqualFold(words[0], "nameserver") {
			continue
		}
		if address, err := netip.ParseAddr(words[1]); err == nil && len(servers) < maxServers {
			servers = append(servers, netip.AddrPortFrom(address, 53))
		}
	}
	if len(servers) == 0 {
		return []netip.AddrPort{netip.AddrPortFrom(loopback, 53)}
	}
	return servers
}

// lines yields the words of each line that has any, without comments.
func lines(text string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			if i := strings.IndexAny(line, "#;"); i >= 0 {
				line = line[:i]
			}
			if words := strings.Fields(line); len(words) > 0 && !yield(words) {
				return
			}
		}
	}
}
