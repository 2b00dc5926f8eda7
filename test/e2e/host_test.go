//go:build e2e && linux

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// Addresses from the ranges that are reserved for documentation.
const (
	hostAddress = "203.0.113.1"
	frontDoor   = hostAddress + ":7443"
	// webAddress is on "the internet". Every name below example.test resolves to it.
	webAddress = "192.0.2.80"
	webURL     = "http://web.example.test/"
)

// host is a simulated host for a service. It has its own /run and /etc, a resolver on loopback behind a resolv.conf
// that links into /run, no forwarding, and a default route to a namespace that simulates the internet.
type host struct {
	*rig.Service
	net, internet *nstest.Host
	root          string // its file system, as the test sees it
}

const privateFiles = `
mount -t tmpfs -o mode=755 run /run
mkdir /run/etc /run/etc-work /run/resolver
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work etc /etc
echo 'nameserver 127.0.0.53' >/run/resolver/resolv.conf
ln -sf /run/resolver/resolv.conf /etc/resolv.conf
printf '127.0.0.1 localhost\n` + webAddress + ` listed.hosts.test\n' >/etc/hosts
mount --make-rshared /
echo ready
exec cat`

func newHost(t testing.TB, network *nstest.Host) *host {
	t.Helper()
	h := &host{net: network, internet: nstest.NewHost(t)}
	h.net.Connect("wan", hostAddress+"/24", h.internet, "hosting", "203.0.113.254/24")
	h.net.Run("ip route add default via 203.0.113.254; echo 0 >/proc/sys/net/ipv4/ip_forward")
	h.internet.Run("ip address add %s/32 dev lo; echo 1 >/proc/sys/net/ipv4/ip_forward", webAddress)
	serveDNS(t, h.net, "127.0.0.53:53")
	serveHTTP(t, h.internet.Listen(webAddress+":80"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "The internet sees %s\n", r.RemoteAddr)
	}))

	// The process that holds the mount namespace exits when its input closes, even if the test is killed.
	holder := h.net.Command("unshare", "--mount", "--propagation=private", "sh", "-ec", privateFiles)
	holder.Stderr = os.Stderr
	input, err := holder.StdinPipe()
	must(t, err)
	output, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	t.Cleanup(func() {
		input.Close()
		_ = holder.Wait()
	})
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatalf("give the host its own files: %v", err)
	}
	h.root = fmt.Sprintf("/proc/%d/root", holder.Process.Pid)
	h.Service = rig.New(t, "nsenter", fmt.Sprintf("--target=%d", holder.Process.Pid), "--net", "--mount")
	return h
}

// sh runs a shell script on the host.
func (h *host) sh(t testing.TB, format string, args ...any) string {
	t.Helper()
	return h.Env.Run(t, "sh", "-ec", fmt.Sprintf(format, args...))
}

// network returns the range that the service chose.
func (h *host) network(t testing.TB) netip.Prefix {
	t.Helper()
	text, err := os.ReadFile(h.Home.StateFile())
	must(t, err)
	var stateFile struct{ Network netip.Prefix }
	must(t, json.Unmarshal(text, &stateFile))
	return stateFile.Network
}

// innerAddress is the host's address as local machines know it.
func (h *host) innerAddress(t testing.TB) string {
	t.Helper()
	return h.network(t).Addr().Next().String()
}

// networkState prints all of a network namespace that wetdock might change.
const networkState = `ip -brief link | cut -d' ' -f1; ip -4 -brief address; ip -4 route show table all; ip -4 rule
nft --stateless list ruleset 2>/dev/null; ip xfrm policy; grep . /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv4/conf/*/forwarding /proc/sys/net/ipv4/conf/*/rp_filter`

// state describes the host outside the home: its network, its mounts, and what was written to /run and /etc.
func (h *host) state(t testing.TB) []string {
	t.Helper()
	return strings.Split(h.sh(t, "%s; cut -d' ' -f5 /proc/self/mountinfo; find /run -xdev ! -name xtables.lock | sort", networkState), "\n")
}

// copyOfWetdock installs the built wetdock, with extra bytes at its end, where every user can run it.
func (h *host) copyOfWetdock(t testing.TB, extra string) string {
	t.Helper()
	prefix := filepath.Join(h.Dir, "copy")
	h.Env.WithInput(extra).Run(t, "sh", "-ec",
		`mkdir -p "$1/bin"; cat "$2" - >"$1/bin/wetdock"; ln -s "$3" "$1/libexec"; chmod 755 "$1/.." "$1" "$1/bin" "$1/bin/wetdock"`,
		"sh", prefix, rig.Built(t, "bin/wetdock"), rig.Built(t, "libexec"))
	return filepath.Join(prefix, "bin/wetdock")
}

// entries lists a directory, which need not exist.
func entries(t testing.TB, dir string) (names []string) {
	t.Helper()
	list, err := os.ReadDir(dir)
	if !os.IsNotExist(err) {
		must(t, err)
	}
	for _, entry := range list {
		names = append(names, entry.Name())
	}
	return names
}

// connect returns an error unless a TCP connection can be opened from the namespace.
func connect(from *nstest.Host, addr string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	conn, err := from.Dial(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// get fetches a URL with a numeric address from the namespace, and checks that the response matches the patterns.
func get(from *nstest.Host, url string, patterns ...string) error {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	return send(from, req, patterns...)
}

func send(from *nstest.Host, req *http.Request, patterns ...string) error {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: from.Dial, DisableKeepAlives: true}}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return matches(string(body), patterns...)
}
