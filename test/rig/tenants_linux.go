package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

// Floods prepares a cluster, which must have a node, and returns four floods for it. The last flood leaves the
// cluster's etcd full.
func (s *Service) Floods(t testing.TB, cluster string) []Flood {
	t.Helper()
	const image = "loaded.test/flood:1"
	kubeconfig, kubectl := s.Wetdock.Run(t, "cluster", "kubeconfig", cluster), s.Cluster(t, cluster)
	s.Wetdock.Run(t, "image", "load", cluster, Archive(t, image, Busybox(t, "flood")))
	kubectl.Run(t, "run", "files", "--image="+image, "--", "sh", "-c", "head -c 1000000 /dev/zero >/tmp/large; exec httpd -f -p 8080 -h /tmp")
	var list strings.Builder
	for i := range 100 {
		fmt.Fprintf(&list, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: item-%d}, data: {x: %s}}\n", i, strings.Repeat("x", 1000))
	}
	kubectl.WithInput(list.String()).Run(t, "create", "-f", "-")
	kubectl.Run(t, "wait", "pod/files", "--for=condition=Ready", "--timeout=90s")
	return []Flood{
		{Name: "API server", Kubeconfig: kubeconfig, Workers: 64, Path: configMaps},
		{Name: "tunnel", Kubeconfig: kubeconfig, Workers: 32, Path: "/api/v1/namespaces/default/pods/files:8080/proxy/large"},
		{Name: "front door", Kubeconfig: kubeconfig, Workers: 64, Idle: 3000},
		{Name: "etcd", Kubeconfig: kubeconfig, Workers: 8, Path: configMaps, BodySize: 500_000},
	}
}

// Neighbour is a second tenant, who calls their own cluster's API from a network namespace.
type Neighbour struct {
	url                    string
	keepAlive, noKeepAlive *http.Client
}

// Neighbour creates the ConfigMap that the returned client reads and writes.
func (s *Service) Neighbour(t testing.TB, cluster string, from *nstest.Host) *Neighbour {
	t.Helper()
	s.Cluster(t, cluster).Run(t, "create", "configmap", "neighbour")
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.Wetdock.Run(t, "cluster", "kubeconfig", cluster)))
	must(t, err)
	tlsConfig, err := rest.TLSConfigFor(config)
	must(t, err)
	client := func(reconnect bool) *http.Client {
		c := &http.Client{Timeout: 30 * time.Second,
			Transport: &http.Transport{TLSClientConfig: tlsConfig, DialContext: from.Dial, DisableKeepAlives: reconnect}}
		t.Cleanup(c.CloseIdleConnections)
		return c
	}
	return &Neighbour{config.Host + configMaps + "/neighbour", client(false), client(true)}
}

// Read gets the ConfigMap on a persistent connection.
func (n *Neighbour) Read() error { return Answers(n.keepAlive, n.url) }

// Connect gets the ConfigMap on a new connection.
func (n *Neighbour) Connect() error { return Answers(n.noKeepAlive, n.url) }

// Write patches the ConfigMap.
func (n *Neighbour) Write() error {
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPatch, n.url,
		strings.NewReader(fmt.Sprintf(`{"data": {"at": "%d"}}`, time.Now().UnixNano())))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/merge-patch+json")
	resp, err := n.keepAlive.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("write: %s: %s", resp.Status, body)
	}
	return err
}
