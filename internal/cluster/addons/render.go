// Package addons renders the objects that wetdock manages inside a cluster, and keeps them applied.
package addons

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/accesstoken"
)

const (
	// revisionAnnotation holds a digest of an object's source, and its name. Manual edits last until the annotation changes.
	revisionAnnotation = "wetdock.io/revision"
	corefileAnnotation = "wetdock.io/corefile"
	maxDNSReplicas     = 2
)

//go:embed manifests
var manifests embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"json": func(v any) (string, error) { text, err := json.Marshal(v); return string(text), err },
	}).ParseFS(manifests, "manifests/*.yaml"))
})

// State is the input that determines the add-ons.
type State struct {
	Addons     v1.Addons
	Taints     []v1.Taint
	DNSAddress netip.Addr
	// Policies is false where the user's network plugin enforces NetworkPolicies.
	Policies bool
	// Nodes counts the machines that can run pods.
	Nodes int
	// Settled is true once the cluster has been Ready and the metrics-server image is built.
	// metrics-server waits for that, so that it does not delay DNS.
	Settled bool
	// MetricsServing is true while a metrics-server pod is ready, or was ready until a moment ago.
	MetricsServing bool
}

const metricsDescription = "Part of metrics-server, which reads each node's CPU and memory use. " +
	"Without it, kubectl top and HorizontalPodAutoscalers fail. To turn it off, set spec.addons.metricsServer.enabled to false in the wetdock Cluster."

// Render returns every object that the cluster should have, in the order of creation.
func Render(s State) ([]*unstructured.Unstructured, error) {
	metrics := s.Addons.MetricsServer.On() && s.Nodes > 0 && s.Settled
	values := map[string]any{
		"API": wire.NodeAPI, "Provisioner": volume.Provisioner, "Tolerations": tolerations(s.Taints),
		"Members": accesstoken.Members, "Viewers": accesstoken.Viewers,
		"DNSImage": images.DNS, "DNSAddress": s.DNSAddress, "DNSReplicas": min(s.Nodes, maxDNSReplicas),
		"Corefile": corefile(s.Addons.DNS), "CorefileAnnotation": corefileAnnotation, "MetricsImage": images.MetricsServer,
	}
	var objects []*unstructured.Unstructured
	for _, addon := range []struct {
		file        string
		wanted      bool
		description string
	}{
		{"api.yaml", true, "Leads the kubernetes Service to wetdock's agent on each node, which carries it through the tunnel. " +
			"Without it, pods cannot reach the API server. It cannot be turned off."},
		{"policies.yaml", s.Policies, "Lets wetdock's agent on each node, which signs in as kube-proxy, read what it needs to enforce NetworkPolicies. " +
			"Without it, new pods have no network. It is off in a cluster that was created with --cni none."},
		{"users.yaml", true, "Gives the people of the cluster's wetdock project the rights of their roles. " +
			"Without it, their own kubeconfigs can do nothing. It cannot be turned off; to shut someone out, use wetdock project revoke."},
		{"dns.yaml", s.Addons.DNS.On() && s.Nodes > 0, "Part of the cluster's DNS (CoreDNS). Without it, pods cannot resolve names. " +
			"To turn it off, set spec.addons.dns.enabled to false in the wetdock Cluster."},
		{"storage.yaml", s.Addons.Storage.On(), "Gives claims a folder on their pod's node. Without it, claims that name no class stay Pending. " +
			"To turn it off, set spec.addons.storage.enabled to false in the wetdock Cluster."},
		{"metrics-server.yaml", metrics, metricsDescription},
		// An APIService without a backend blocks the deletion of every namespace.
		{"metrics-api.yaml", metrics && s.MetricsServing, metricsDescription},
	} {
		if !addon.wanted {
			continue
		}
		var text bytes.Buffer
		if err := templates().ExecuteTemplate(&text, addon.file, values); err != nil {
			return nil, err
		}
		for document := range bytes.SplitSeq(text.Bytes(), []byte("\n---\n")) {
			o, err := parseManaged(document, addon.description)
			if err != nil {
				return nil, fmt.Errorf("render %s: %w", addon.file, err)
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// parseManaged parses one object, and marks it and its pods as managed by wetdock.
func parseManaged(document []byte, description string) (*unstructured.Unstructured, error) {
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(document, o); err != nil {
		return nil, err
	}
	add := func(entries map[string]string, path ...string) error {
		all, _, _ := unstructured.NestedStringMap(o.Object, path...)
		maps.Copy(entries, all)
		return unstructured.SetNestedStringMap(o.Object, entries, path...)
	}
	places := [][]string{{"metadata"}}
	if o.GetKind() == "Deployment" {
		places = append(places, []string{"spec", "template", "metadata"})
	}
	err := add(map[string]string{revisionAnnotation: digest(string(document)+description) + " " + o.GetName()}, "metadata", "annotations")
	for _, place := range places {
		err = errors.Join(err,
			add(map[string]string{v1.ManagedByLabel: v1.Manager}, append(place, "labels")...),
			add(map[string]string{v1.DescriptionAnnotation: description}, append(place, "annotations")...))
	}
	return o, err
}

// tolerations let add-ons run despite the cluster's own taints, and on a node that is still starting.
func tolerations(taints []v1.Taint) []corev1.Toleration {
	all := []corev1.Toleration{
		{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists},
		{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	}
	for _, t := range taints {
		all = append(all, corev1.Toleration{Key: t.Key, Operator: corev1.TolerationOpExists, Effect: t.Effect})
	}
	return all
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
