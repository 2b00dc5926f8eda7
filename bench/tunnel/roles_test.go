//go:build bench && linux

package tunnel_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/pprof"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/tunnel/uplink"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

// Each component runs as a separate process, so that its CPU and memory can be measured. Each is this binary, in the
// role that this variable names.
const roleVariable = "WETDOCK_BENCH_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		nstest.Main(m)
	}
	if err := runRole(role, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, role+":", err)
		os.Exit(1)
	}
}

// runRole runs until the standard input closes.
func runRole(role string, args []string) error {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	if dir := os.Getenv("WETDOCK_BENCH_PROFILES"); dir != "" {
		f, err := os.Create(filepath.Join(dir, role+".pprof"))
		if err := errors.Join(err, pprof.StartCPUProfile(f)); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	switch role {
	case "frontdoor":
		return frontdoor.Serve(ctx, frontdoor.Config{Listen: args[1:], Socket: func(string) string { return args[0] }})
	case "gateway":
		return gateway.Run(ctx, args[0])
	case "agent":
		return runAgents(ctx, args[0], args[1:])
	default:
		return runBackend(ctx, args[0])
	}
}

func runAgents(ctx context.Context, frontDoor string, identities []string) error {
	var g errgroup.Group
	for _, identity := range identities {
		config, err := loadTLS(identity)
		if err != nil {
			return err
		}
		l := uplink.New(uplink.Config{
			FrontDoor: frontDoor, ClusterID: clusterID, Version: "bench",
			TLS:    func() *tls.Config { return config },
			Policy: func() uplink.Policy { return uplink.Policy{Address: netip.MustParseAddr(node)} },
		})
		g.Go(func() error { return l.Run(ctx) })
	}
	return g.Wait()
}

func loadTLS(prefix string) (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(prefix+".crt", prefix+".key")
	if err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(prefix + "-ca.crt")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, ClientCAs: roots,
		ClientAuth: tls.RequireAndVerifyClientCert}, err
}

// A client's first byte tells the backend what to do.
const (
	requestDownload = 'd'
	requestUpload   = 'u'
	requestEcho     = 'e'

	blockSize = 128 << 10
)

var block [blockSize]byte

// runBackend stands for a kubelet or a pod.
func runBackend(ctx context.Context, identity string) error {
	config, err := loadTLS(identity)
	if err != nil {
		return err
	}
	plain, err := net.Listen("tcp", ":"+backendPort)
	if err != nil {
		return err
	}
	secure, err := tls.Listen("tcp", ":"+directPort, config)
	if err != nil {
		return err
	}
	var g errgroup.Group
	for _, l := range []net.Listener{plain, secure} {
		g.Go(func() error {
			return frontdoor.Accept(ctx, l, func(c net.Conn) {
				defer c.Close()
				serveRequest(c)
			})
		})
	}
	return g.Wait()
}

func serveRequest(c net.Conn) {
	buf := make([]byte, 64)
	n, err := c.Read(buf)
	switch buf[0] {
	case requestEcho:
		for err == nil {
			if _, err = c.Write(buf[:n]); err == nil {
				n, err = c.Read(buf)
			}
		}
	case requestDownload:
		for err == nil {
			_, err = c.Write(block[:])
		}
	case requestUpload:
		// The count is taken here, because the sender's includes what is still in buffers.
		var total int64
		for buf = make([]byte, blockSize); err == nil && (n == 0 || buf[n-1] != 1); total += int64(n) {
			n, err = c.Read(buf)
		}
		fmt.Fprintln(c, total)
	}
}
