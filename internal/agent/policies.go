package agent

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/network/networkpolicy"
	"github.com/wetdock/wetdock/internal/network/podnet"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// enforcePolicies starts the NetworkPolicy enforcer, once. It must be called before the kubelet can start a pod.
func (a *applier) enforcePolicies(ctx context.Context, c *agentapi.MachineConfig) error {
	if !c.CNI || a.enforcer.Load() != nil {
		return nil
	}
	enforcer, err := networkpolicy.Start(ctx, networkpolicy.Options{
		Table: podnet.PolicyTable(a.id.MachineID), PodRange: c.PodRange, Results: networkpolicy.CNIResults,
		Server: apiServer, Client: a.apiClient(),
	})
	if err != nil {
		return err
	}
	a.enforcer.Store(enforcer)
	a.group.Go(func() error { return enforcer.Run(ctx) })
	return nil
}

var apiServer = "https://" + wire.NodeAPI.String()

// apiClient reuses no connection, since one that served watch after watch would outlive its certificate.
func (a *agent) apiClient() *http.Client {
	return &http.Client{Transport: &http.Transport{DialTLSContext: a.dialAPI, DisableKeepAlives: true}}
}

// dialAPI connects with the current certificates. It authenticates as kube-proxy, which also manages packet rules on the node.
func (a *agent) dialAPI(ctx context.Context, network, address string) (net.Conn, error) {
	var creds node.Credentials
	if err := atomicfile.ReadJSON(a.credentialsFile(), &creds); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(creds.KubeProxy.Cert), []byte(creds.KubeProxy.Key))
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: 30 * time.Second},
		Config:    &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pki.Pool(a.config.Load().ClusterCA)},
	}
	return dialer.DialContext(ctx, network, address)
}

func (a *agent) policyProblem() string {
	if enforcer := a.enforcer.Load(); enforcer != nil {
		return enforcer.Problem()
	}
	return ""
}
