package rig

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
)

// BareAPIServer runs kube-apiserver, with only the flags that it requires, until the test ends. It returns the admin's
// configuration, and the time from the server's start on a running, empty etcd until /readyz succeeds. The keys are
// ECDSA, and are generated before the timing starts.
func BareAPIServer(t testing.TB, flags ...string) (*rest.Config, time.Duration) {
	return BareAPIServerAt(t, "127.0.0.1", flags...)
}

// BareAPIServerAt is BareAPIServer on any loopback address. Its etcd listens on port 2379 there.
func BareAPIServerAt(t testing.TB, address string, flags ...string) (*rest.Config, time.Duration) {
	const token = "baseline"
	etcdURL, apiURL := "http://"+address+":2379", "https://"+address+":6443"
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	certPEM, keyPEM := selfSigned(t, address)
	cert, key := write("cert.pem", certPEM), write("key.pem", keyPEM)
	tokens := write("tokens.csv", []byte(token+",admin,admin,system:masters\n"))
	config := &rest.Config{Host: apiURL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certPEM}}
	client, err := rest.HTTPClientFor(config)
	must(t, err)
	apiServer := Upstream(t, "kube-apiserver")

	Tool{}.Start(t, Built(t, "libexec/wetdock/etcd"), "--data-dir="+filepath.Join(dir, "etcd"),
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL, "--listen-peer-urls=http://"+address+":2380")
	Poll(t, func() error { return Answers(http.DefaultClient, etcdURL+"/health") })

	start := time.Now()
	server := Tool{}.With(apiServer).With(flags...).Start(t, "--etcd-servers="+etcdURL,
		"--bind-address="+address, "--advertise-address=192.0.2.1", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file="+cert, "--tls-private-key-file="+key, "--token-auth-file="+tokens,
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file="+key,
		"--service-account-signing-key-file="+key)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(server.Output())
		}
	})
	Poll(t, func() error { return Answers(client, apiURL+"/readyz") })
	return config, time.Since(start)
}

func selfSigned(t testing.TB, address string) (certPEM, keyPEM []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(address)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}
