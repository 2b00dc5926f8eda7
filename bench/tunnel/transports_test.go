//go:build bench && linux

package tunnel_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/tunnel/tunneltest"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	clusterID   = "benchbench"
	node        = "10.208.0.2"
	backendPort = "10250"
	backend     = node + ":" + backendPort
	directPort  = "10251"
	doorPort    = "7443"
)

// transport is one path from where the API server would run to the backend.
type transport struct {
	name string
	pids []int // of its two ends, the control plane's first
	dial func() (net.Conn, error)
}

// testbed is what all transports share.
type testbed struct {
	t   *testing.T
	ca  *tunneltest.CA
	dir string
}

func newTestbed(t *testing.T) *testbed {
	// Without TIME_WAIT in this namespace, one transport's dials do not use up the ports of the next.
	nstest.Self(t).Run("ip route replace local 10.208.0.0/16 dev lo; echo 0 >/proc/sys/net/ipv4/tcp_max_tw_buckets")
	s := &testbed{t: t, ca: tunneltest.NewCA(t), dir: must(os.MkdirTemp("", "bench"))}
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	s.ca.Files(s.path("backend"), pkix.Name{CommonName: "backend"}, "localhost")
	startRole(t, "backend", s.path("backend"))
	return s
}

func (s *testbed) path(name string) string { return filepath.Join(s.dir, name) }

func (s *testbed) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *testbed) await(tr transport) transport {
	nstest.Eventually(s.t, time.Minute, tr.dialAndEcho)
	return tr
}

func peerBinary(path string) string {
	return filepath.Join(cmp.Or(os.Getenv("WETDOCK_CACHE"), "/var/cache/wetdock"), "bench", path)
}

// connect dials as the API server does.
func connect(socket, target string) (net.Conn, error) {
	c, err := net.Dial("unix", socket)
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(c, "CONNECT "+target+" HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
	answer := make([]byte, 512)
	if n, err := c.Read(answer); !strings.HasPrefix(string(answer[:n]), "HTTP/1.1 200") {
		c.Close()
		return nil, errors.Join(err, fmt.Errorf("CONNECT: %q", answer[:n]))
	}
	return c, nil
}

func machine(n int) gateway.Machine {
	return gateway.Machine{
		ID:      fmt.Sprintf("machine%c%c%c", 'a'+n/676, 'a'+n/26%26, 'a'+n%26),
		Name:    fmt.Sprint("n", n),
		Address: netip.AddrFrom4([4]byte{10, 208, byte((n + 2) >> 8), byte(n + 2)}),
	}
}

// wetdock starts a front door, a gateway, and one process with the given number of agents, which dial doorHost.
func (s *testbed) wetdock(doorHost string, agents int) transport {
	api := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	l := nstest.Self(s.t).Listen("127.0.0.1:0")
	go func() { _ = api.Serve(tls.NewListener(l, must(loadTLS(s.path("backend"))))) }()

	config := gateway.Config{
		ClusterID: clusterID, ClusterName: "bench", DoorSocket: s.path("door"), EgressSocket: s.path("egress"), APIServer: l.Addr().String(),
	}
	config.CA, config.Cert, config.Key = s.ca.Files(s.path("gateway"), pkix.Name{CommonName: "gateway"},
		wire.DoorTunnel.Name(clusterID, wire.Domain))
	config.APIProbe.CA = config.CA
	config.APIProbe.Cert = config.Cert
	config.APIProbe.Key = config.Key
	args := []string{net.JoinHostPort(doorHost, doorPort)}
	for n := range agents {
		m := machine(n)
		s.ca.Files(s.path(m.ID), wire.Identity{ClusterID: clusterID, MachineID: m.ID}.Subject())
		config.Machines = append(config.Machines, m)
		args = append(args, s.path(m.ID))
	}
	s.check(atomicfile.WriteJSON(s.path("gateway.json"), config))
	startRole(s.t, "frontdoor", config.DoorSocket, ":"+doorPort)
	return s.await(transport{
		name: "wetdock",
		pids: []int{startRole(s.t, "gateway", s.path("gateway.json")), startRole(s.t, "agent", args...)},
		dial: func() (net.Conn, error) { return connect(config.EgressSocket, backend) },
	})
}

func (s *testbed) konnectivity() transport {
	ca, cert, key := s.ca.Files(s.path("konnectivity"), pkix.Name{CommonName: "konnectivity"}, "localhost")
	socket := s.path("konnectivity.sock")
	server := start(s.t, exec.Command(peerBinary("konnectivity-v0.36.0/server"), "--v=0",
		"--mode=http-connect", "--uds-name="+socket, "--server-port=0", "--cluster-ca-cert="+ca, "--cluster-cert="+cert, "--cluster-key="+key,
		"--agent-bind-address=127.0.0.1", "--admin-bind-address=127.0.0.1", "--health-bind-address=127.0.0.1"))
	agent := start(s.t, exec.Command(peerBinary("konnectivity-v0.36.0/agent"), "--v=0",
		"--ca-cert="+ca, "--agent-cert="+cert, "--agent-key="+key, "--proxy-server-host=localhost",
		"--health-server-host=127.0.0.1", "--admin-bind-address=127.0.0.1"))
	return s.await(transport{"Konnectivity", []int{server, agent}, func() (net.Conn, error) { return connect(socket, backend) }})
}

// openSSH forwards one socket to the one backend, so its dials are spared the CONNECT. It runs under an
// account that exists only in its own mount namespace.
func (s *testbed) openSSH() transport {
	const user = 61234
	root, dir := peerBinary("openssh"), s.path("ssh")
	if _, err := os.Stat(root); err != nil {
		root = "/"
	}
	s.check(errors.Join(os.Chmod(s.dir, 0o711), os.Mkdir(dir, 0o700), os.Chown(dir, user, user),
		os.WriteFile(dir+"/passwd", fmt.Appendf(nil, "bench:*:%d:%[1]d::%s:/bin/sh\n", user, dir), 0o644)))
	command := func(program string, args ...string) *exec.Cmd {
		enter := fmt.Sprintf(`mount --bind passwd /etc/passwd && exec setpriv --reuid %d --regid %[1]d --clear-groups --pdeathsig KILL "$@"`, user)
		cmd := exec.Command("unshare", append([]string{"--mount", "sh", "-c", enter, "sh", filepath.Join(root, program)}, args...)...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+strings.Join(must(filepath.Glob(root+"/usr/lib/*-linux-gnu")), ":"))
		return cmd
	}
	s.check(command("usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key").Run())

	serverArgs := []string{"-i", "-e", "-f", "/dev/null", "-h", dir + "/key", "-o", "AuthorizedKeysFile=" + dir + "/key.pub", "-o",
		"StrictModes=no"}
	for option, helper := range map[string]string{"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"} {
		if path := filepath.Join(root, "usr/lib/openssh", helper); exists(path) { // Only newer releases have them.
			serverArgs = append(serverArgs, "-o", option+"="+path)
		}
	}
	// They are given a connection without Nagle's delay, which would add 40 ms to each dial.
	l := nstest.Self(s.t).Listen("127.0.0.1:0")
	near := must(net.Dial("tcp", l.Addr().String()))
	startOn := func(c net.Conn, cmd *exec.Cmd) int {
		defer c.Close()
		socket := must(c.(*net.TCPConn).File())
		defer socket.Close()
		cmd.Stdin, cmd.Stdout = socket, socket
		return start(s.t, cmd)
	}
	server := startOn(must(l.Accept()), command("usr/sbin/sshd", serverArgs...))
	client := startOn(near, command("usr/bin/ssh", "-N", "-F", "/dev/null", "-i", "key", "-o", "ProxyCommand=-", "-c",
		"aes128-gcm@openssh.com",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "BatchMode=yes",
		"-R", dir+"/forward:"+backend, "127.0.0.1"))
	return s.await(transport{"OpenSSH", []int{server, client}, func() (net.Conn, error) {
		for { // sshd's queue of waiting connections is short.
			if c, err := net.Dial("unix", dir+"/forward"); !errors.Is(err, syscall.EAGAIN) {
				return c, err
			}
			time.Sleep(100 * time.Microsecond)
		}
	}})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// direct is no tunnel at all: one mutual TLS connection for each stream.
func (s *testbed) direct(host string) transport {
	config := must(loadTLS(s.path("backend")))
	config.ServerName = "localhost"
	return s.await(transport{name: "direct TLS", dial: func() (net.Conn, error) {
		return tls.Dial("tcp", net.JoinHostPort(host, directPort), config)
	}})
}
