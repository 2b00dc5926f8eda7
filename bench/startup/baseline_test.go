//go:build bench && linux

package startup

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/test/rig"
)

// bareAPIServer times kube-apiserver, with no flag that it can do without, from its start on a running,
// empty etcd until /readyz. Its keys are ECDSA and made beforehand.
func bareAPIServer(t *testing.T) time.Duration { return apiServerStart(t) }

// withRBAC adds the one flag that every real cluster has, and with it the writing of the default roles.
func withRBAC(t *testing.T) time.Duration { return apiServerStart(t, "--authorization-mode=Node,RBAC") }

func apiServerStart(t *testing.T, flags ...string) time.Duration {
	const etcdURL, apiURL, token = "http://127.0.0.1:2379", "https://127.0.0.1:6443", "baseline"
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	certPEM, keyPEM := selfSigned(t)
	cert, key := write("cert.pem", certPEM), write("key.pem", keyPEM)
	tokens := write("tokens.csv", []byte(token+",admin,admin,system:masters\n"))
	client, err := rest.HTTPClientFor(&rest.Config{Host: apiURL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certPEM}})
	must(t, err)
	apiServer := rig.Upstream(t, "kube-apiserver")

	rig.Tool{}.Start(t, rig.Built(t, "libexec/wetdock/etcd"), "--data-dir="+filepath.Join(dir, "etcd"),
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL, "--listen-peer-urls=http://127.0.0.1:2380")
	poll(t, func() error { return answers(http.DefaultClient, etcdURL+"/health") })

	start := time.Now()
	server := rig.Tool{}.With(apiServer).With(flags...).Start(t, "--etcd-servers="+etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=192.0.2.1", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--token-auth-file="+tokens,
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file="+key, "--service-account-signing-key-file="+key)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(server.Output())
		}
	})
	poll(t, func() error { return answers(client, apiURL+"/readyz") })
	return time.Since(start)
}

func selfSigned(t *testing.T) (certPEM, keyPEM []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}
