package rig

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// These limits bound every flood.
const (
	maxFloodDuration = 2 * time.Minute
	maxFloodRequests = 2_000_000
	// When this variable is set, the test binary runs a flood and no tests.
	floodVariable = "WETDOCK_TEST_FLOOD"
)

// Flood is one tenant's load on its own cluster.
type Flood struct {
	Name       string
	Kubeconfig string
	// Workers is the number of clients. Each sends one request after another, on its own connection.
	Workers int
	// Path is what the workers GET or, if BodySize is set, where they POST ConfigMaps of that many bytes. Without a
	// Path, they only connect, send the cluster's TLS server name, and disconnect.
	Path     string
	BodySize int
	// Idle is the number of connections that are opened first and send nothing.
	Idle int
	// IdlePriority gives the flood's process only the CPU time that no other process wants, because a real tenant's
	// computer would use none of the host's.
	IdlePriority bool
}

// Start runs the flood from a network namespace, and returns once responses arrive. stop returns the number of responses.
func (f Flood) Start(t testing.TB, from *nstest.Host) (stop func() (responses int)) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	enter := Tool{Argv: []string{"nsenter", "--net=" + from.Path()}, Env: []string{"PATH=" + os.Getenv("PATH"), floodVariable + "=1"}}
	if f.IdlePriority {
		enter = enter.With("chrt", "--idle", "0")
	}
	p := enter.Start(t, self)
	must(t, json.NewEncoder(p.Stdin).Encode(f))
	p.Await(t, "flowing")
	return func() int {
		p.Stdin.Close()
		responses, _ := strconv.Atoi(p.Await(t, `(\d+) answers`)[1])
		p.Wait(t)
		return responses
	}
}

func init() {
	if os.Getenv(floodVariable) == "" {
		return
	}
	var f Flood
	err := json.NewDecoder(os.Stdin).Decode(&f)
	if err == nil {
		err = f.run()
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (f Flood) run() error {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(f.Kubeconfig))
	if err != nil {
		return err
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxFloodDuration)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	address := strings.TrimPrefix(config.Host, "https://")
	for range f.Idle {
		if c, err := net.DialTimeout("tcp", address, time.Second); err == nil {
			defer c.Close()
		}
	}
	send := f.requester(ctx, config.Host, tlsConfig)
	if f.Path == "" {
		send = helloSender(address, tlsConfig)
	}
	var sent, responses atomic.Int64
	var wg sync.WaitGroup
	for range f.Workers {
		wg.Go(func() {
			for ctx.Err() == nil && sent.Add(1) <= maxFloodRequests {
				if send() == nil && responses.Add(1) == int64(f.Workers) {
					fmt.Println("flowing")
				}
			}
		})
	}
	wg.Wait()
	fmt.Println(responses.Load(), "answers")
	return nil
}

// requester counts a refused write as a response, since a full etcd refuses every write.
func (f Flood) requester(ctx context.Context, server string, tlsConfig *tls.Config) func() error {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: f.Workers, DisableCompression: true}}
	method, body := http.MethodGet, []byte(nil)
	if f.BodySize > 0 {
		method = http.MethodPost
		body = fmt.Appendf(nil, `{"metadata": {"generateName": "ballast-"}, "data": {"x": %q}}`, strings.Repeat("x", f.BodySize))
	}
	return func() error {
		req, err := http.NewRequestWithContext(ctx, method, server+f.Path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if _, err := io.Copy(io.Discard, resp.Body); err != nil || method == http.MethodPost || resp.StatusCode == http.StatusOK {
			return err
		}
		return fmt.Errorf("answered %s", resp.Status)
	}
}

// helloSender sends the same TLS ClientHello each time, and waits for no response. That costs the sender far less than
// it costs the host.
func helloSender(address string, tlsConfig *tls.Config) func() error {
	near, far := net.Pipe()
	go func() { _ = tls.Client(near, tlsConfig).Handshake() }()
	hello := make([]byte, 16<<10)
	n, _ := far.Read(hello)
	far.Close()
	return func() error {
		c, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		defer c.Close()
		_, err = c.Write(hello[:n])
		return err
	}
}
