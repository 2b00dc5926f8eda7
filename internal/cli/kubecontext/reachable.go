package kubecontext

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wetdock/wetdock/internal/cli/app"
)

// probeTimeout bounds the wait for an address that drops packets, as a router without hairpin NAT does.
const probeTimeout = 3 * time.Second

// withReachableServer returns a cluster's kubeconfig for use on this computer. If the advertised address does not reach the
// cluster from here, it is replaced with the front door that this command uses to reach the service.
func withReachableServer(ctx context.Context, a *app.App, kubeconfig []byte, frontDoor string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("the cluster's kubeconfig is damaged: %w", err)
	}
	cluster := config.Clusters[config.CurrentContext]
	if cluster == nil || cluster.Server == frontDoor {
		return kubeconfig, nil
	}
	advertised, err := url.Parse(cluster.Server)
	if err != nil {
		return nil, fmt.Errorf("the cluster's kubeconfig is damaged: %w", err)
	}
	unreachable := probeAPIServer(ctx, cluster)
	if unreachable == nil || ctx.Err() != nil {
		return kubeconfig, ctx.Err()
	}
	cluster.Server = frontDoor
	cluster.TLSServerName = cmp.Or(cluster.TLSServerName, advertised.Hostname())
	unchecked := fmt.Sprintf("could not check that other machines reach the cluster at %s, since this one does not (%v)",
		advertised.Host, unreachable)
	if probeAPIServer(ctx, cluster) == nil {
		a.Report.Warn(fmt.Sprintf("%s; your context uses %s instead, while tokens and printed kubeconfigs name the advertised address",
			unchecked, frontDoor))
		return clientcmd.Write(*config)
	}
	a.Report.Warn(unchecked)
	return kubeconfig, nil
}

// probeAPIServer connects as kubectl would, through any proxy, but with no credentials.
// The server's certificate identifies the cluster.
func probeAPIServer(ctx context.Context, cluster *clientcmdapi.Cluster) error {
	client, err := rest.HTTPClientFor(&rest.Config{
		Host: cluster.Server, Timeout: probeTimeout,
		TLSClientConfig: rest.TLSClientConfig{ServerName: cluster.TLSServerName, CAData: cluster.CertificateAuthorityData},
	})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, cluster.Server+"/version", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return fmt.Errorf("no answer within %s", probeTimeout)
	} else if err != nil {
		return cmp.Or(errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return errors.New("the cluster's API source ranges do not admit it at that address")
	}
	return nil
}
