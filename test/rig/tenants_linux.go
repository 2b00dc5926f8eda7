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

// Floods prepares a cluster that has a node for the four floods. The last leaves its etcd full.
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
		{Name: "etcd", Kubeconfig: kubeconfig, Workers: 8, Path: configMaps, Ballast: 500_000},
	}
}

// Neighbour uses its own cluster's API, from a namespace.
type Neighbour struct {
	url        string
	kept, anew *http.Client
}

// Neighbour makes the ConfigMap that is read and written.
func (s *Service) Neighbour(t testing.TB, cluster string, from *nstest.Host) *Neighbour {
	t.Helper()
	s.Cluster(t, cluster).Run(t, "create", "configmap", "neighbour")
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(s.Wetdock.Run(t, "cluster", "kubeconfig", cluster)))
	must(t, err)
	secure, err := rest.TLSConfigFor(config)
	must(t, err)
	client := func(anew bool) *http.Client {
		c := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{TLSClientConfig: secure, DialContext: from.Dial, DisableKeepAlives: anew}}
		t.Cleanup(c.CloseIdleConnections)
		return c
	}
	return &Neighbour{config.Host + configMaps + "/neighbour", client(false), client(true)}
}

// Read gets the ConfigMap on a connection that stays open.
func (n *Neighbour) Read() error { return Answers(n.kept, n.url) }

// Connect gets it on a new one.
func (n *Neighbour) Connect() error { return Answers(n.anew, n.url) }

// Write changes it.
func (n *Neighbour) Write() error {
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPatch, n.url, strings.NewReader(fmt.Sprintf(`{"data": {"at": "%d"}}`, time.Now().UnixNano())))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/merge-patch+json")
	resp, err := n.kept.Do(req)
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
