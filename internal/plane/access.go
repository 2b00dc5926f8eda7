package plane

import (
	"net"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire"
)

// Access holds the address and the credentials with which one user connects to an API server.
type Access struct {
	Server     string // a URL
	ServerName string // for TLS, if it is not the URL's host
	CA         string
	User       pki.Pair
}

// Access returns the access through the front door at host:port. With a domain, the plane's DNS name replaces the host.
func (k Keys) Access(leaf, id, frontDoor, domain string) Access {
	a := Access{Server: "https://" + frontDoor, ServerName: wire.DoorAPI.Name(id, wire.Domain), CA: k.CA.Bundle(), User: k.Leaves[leaf]}
	if _, port, err := net.SplitHostPort(frontDoor); err == nil && domain != "" {
		a.Server, a.ServerName = "https://"+net.JoinHostPort(wire.DoorAPI.Name(id, domain), port), ""
	}
	return a
}

// Kubeconfig returns a kubeconfig with one cluster, user and context, all called name.
func (a Access) Kubeconfig(name string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: a.Server, TLSServerName: a.ServerName, CertificateAuthorityData: []byte(a.CA),
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: []byte(a.User.Cert), ClientKeyData: []byte(a.User.Key),
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// REST configures a client for the service. The API server's priority and fairness limits its rate, so client-go does not.
func (a Access) REST() *rest.Config {
	return &rest.Config{
		Host: a.Server, UserAgent: "wetdock", QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: a.ServerName, CAData: []byte(a.CA), CertData: []byte(a.User.Cert), KeyData: []byte(a.User.Key),
		},
	}
}
