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

// No flood goes on for longer, or sends more.
const (
	floodTime  = 2 * time.Minute
	floodCount = 2_000_000
	// With this variable, a test's own program is a flood.
	floodVariable = "WETDOCK_TEST_FLOOD"
)

// Flood is one tenant's load on its own cluster.
type Flood struct {
	Name       string
	Kubeconfig string
	// Workers each send one request after another, on a connection of their own.
	Workers int
	// Path is what they get or, with a Ballast of so many bytes, where they post ConfigMaps.
	// Without a Path they only connect, ask for the cluster by its TLS name, and hang up.
	Path    string
	Ballast int
	// Idle connections are opened first, and say nothing.
	Idle int
	// Humble gives the flood's process only the processor time that nobody else wants.
	// A tenant's own computer would take none of the host's.
	Humble bool
}

// Start floods from a namespace, and returns once the flood flows. stop tells how many answers came.
func (f Flood) Start(t testing.TB, from *nstest.Host) (stop func() (answers int)) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	enter := Tool{Argv: []string{"nsenter", "--net=" + from.Path()}, Env: []string{"PATH=" + os.Getenv("PATH"), floodVariable + "=1"}}
	if f.Humble {
		enter = enter.With("chrt", "--idle", "0")
	}
	p := enter.Start(t, self)
	must(t, json.NewEncoder(p.Stdin).Encode(f))
	p.Await(t, "flowing")
	return func() int {
		p.Stdin.Close()
		answers, _ := strconv.Atoi(p.Await(t, `(\d+) answers`)[1])
		p.Wait(t)
		return answers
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
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), floodTime)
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
	send := f.requester(ctx, config.Host, secure)
	if f.Path == "" {
		send = knocker(address, secure)
	}
	var sent, answers atomic.Int64
	var wg sync.WaitGroup
	for range f.Workers {
		wg.Go(func() {
			for ctx.Err() == nil && sent.Add(1) <= floodCount {
				if send() == nil && answers.Add(1) == int64(f.Workers) {
					fmt.Println("flowing")
				}
			}
		})
	}
	wg.Wait()
	fmt.Println(answers.Load(), "answers")
	return nil
}

// requester counts a refused write as an answer, since a full etcd gives no others.
func (f Flood) requester(ctx context.Context, server string, secure *tls.Config) func() error {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: f.Workers, DisableCompression: true}}
	method, body := http.MethodGet, []byte(nil)
	if f.Ballast > 0 {
		method, body = http.MethodPost, fmt.Appendf(nil, `{"metadata": {"generateName": "ballast-"}, "data": {"x": %q}}`, strings.Repeat("x", f.Ballast))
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

// knocker sends one hello again and again, and waits for no answer. That costs it far less than it costs the host.
func knocker(address string, secure *tls.Config) func() error {
	near, far := net.Pipe()
	go func() { _ = tls.Client(near, secure).Handshake() }()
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
