package fake

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"runtime"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// Agent joins through the service's real endpoint, follows its configuration, and plays the node's kubelet.
type Agent struct {
	runner   *Runner
	endpoint string
	// lifetime ends with the test. An agent that outlived it would report to the next test that borrows the API server.
	lifetime context.Context
	client   *http.Client
	identity wire.Identity

	mu       sync.Mutex
	config   agentapi.MachineConfig
	shutDown func() // nil while it is stopped
}

// Join trades a token for an identity, and starts an agent that runs until the test ends.
func Join(t testing.TB, runner *Runner, with jointoken.Token, nodeName string) (*Agent, error) {
	private, public, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	a := &Agent{runner: runner, endpoint: "https://" + with.FrontDoor, lifetime: t.Context()}
	config := &tls.Config{ServerName: wire.ServiceName, InsecureSkipVerify: true}
	req, err := rpc.NewRequest(t.Context(), a.endpoint, agentapi.RouteJoin, agentapi.JoinRequest{Name: nodeName, Architecture: runtime.GOARCH, PublicKey: public})
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+with.Reveal())
	var admission agentapi.Admission
	if err := rpc.Call(&http.Client{Transport: &http.Transport{TLSClientConfig: config.Clone(), DisableKeepAlives: true}}, req, &admission); err != nil {
		return nil, err
	}
	pair, err := pki.Pair{Cert: admission.Certificate, Key: private}.TLS()
	if err != nil {
		return nil, err
	}
	config.Certificates = []tls.Certificate{pair}
	a.client = &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	a.identity, _ = wire.IdentityOf(pair.Leaf)
	a.Start()
	return a, nil
}

// Config is the last one that it has applied.
func (a *Agent) Config() agentapi.MachineConfig {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.config
}

// Running reports whether the machine is on.
func (a *Agent) Running() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.shutDown != nil
}

// Start turns the machine on, unless it is.
func (a *Agent) Start() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.shutDown != nil {
		return
	}
	ctx, cancel := context.WithCancel(a.lifetime)
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(ctx, a.follow, 50*time.Millisecond) })
	running.Go(func() { a.runKubelet(ctx) })
	a.shutDown = func() {
		cancel()
		running.Wait()
	}
}

// Stop turns the machine off, and so drops its tunnel.
func (a *Agent) Stop() {
	a.mu.Lock()
	shutDown := a.shutDown
	a.shutDown = nil
	a.mu.Unlock()
	if shutDown != nil {
		shutDown()
	}
}

// follow waits for one new configuration, and reports that it is applied. After a failure, the next call tries again.
func (a *Agent) follow(ctx context.Context) {
	var config agentapi.MachineConfig
	if a.call(ctx, agentapi.RouteConfig+"?after="+url.QueryEscape(a.Config().Revision), nil, &config) != nil {
		return
	}
	report := agentapi.Report{Version: "fake", Generation: config.Generation, Trust: agentapi.TrustOf(config.ClusterCA), Rotation: config.Rotation}
	if a.call(ctx, agentapi.RouteReport, report, nil) == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.config = config
	}
}

func (a *Agent) call(ctx context.Context, route string, body, result any) error {
	req, err := rpc.NewRequest(ctx, a.endpoint, route, body)
	if err != nil {
		return err
	}
	return rpc.Call(a.client, req, result)
}
