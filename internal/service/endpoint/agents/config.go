package agents

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// config is a long poll: it replies once the configuration differs from the agent's revision, or after a timeout.
func (h *handlers) config(w http.ResponseWriter, r *http.Request, who caller) error {
	if err := h.recordIdentityUse(r, who.machine); err != nil {
		return err
	}
	timeout := time.After(agentapi.ConfigWait)
	for last := false; ; {
		changed := h.Changes.wait(who.cluster.Status.ID)
		current, err := h.authenticateMachine(r)
		if err != nil {
			h.Changes.Notify(who.cluster.Status.ID) // If the cluster was deleted, nothing else would remove its entry.
			return err
		}
		config, err := h.configOf(r.Context(), current)
		if err != nil {
			return err
		}
		if last || config.Revision != r.URL.Query().Get("after") {
			return httpapi.Reply(w, config)
		}
		select {
		case <-changed:
		case <-timeout:
			last = true
		case <-r.Context().Done():
			return nil
		}
	}
}

func (h *handlers) configOf(ctx context.Context, who caller) (agentapi.MachineConfig, error) {
	c := who.cluster
	ranges, errRanges := management.RangesOf(c)
	machines, errMachines := h.Management.Machines(ctx, c.Status.ID)
	keys, errKeys := h.Management.Keys(ctx, c.Status.ID)
	files, errFiles := h.Artifacts.Node(ctx, versionOf(c, who.machine), who.machine.Spec.Architecture, nil)
	if err := errors.Join(errRanges, errMachines, errKeys, errFiles); err != nil {
		return agentapi.MachineConfig{}, err
	}
	if !ranges.Nodes.IsValid() { // The cache can show the first machine before the range that it has taken.
		return agentapi.MachineConfig{}, httpapi.Errorf(http.StatusServiceUnavailable, "cluster %s has no node range yet", c.Name)
	}
	config := describeMachine(c, who.machine, ranges, machines, func(secret, host string) management.Login {
		if secret == "" {
			return management.Login{}
		}
		// If the Secret was deleted, pulls fail with the registry's own error, and everything else keeps working.
		login, _ := h.Management.Login(ctx, c.Namespace, secret, host)
		return login
	})
	config.ClusterCA, config.ServiceCA = keys.CA.Bundle(), h.ServiceCA.Bundle()
	config.Files = files
	config.Rotation = who.machine.Status.Rotation
	if !config.Local {
		plan, err := loadbalancer.ReadPlan(ctx, h.Management)
		if err != nil {
			return config, err
		}
		config.Internal = plan.Internal(c)
	}
	data, err := json.Marshal(config)
	sum := sha256.Sum256(data)
	config.Revision = hex.EncodeToString(sum[:12])
	return config, err
}

func describeMachine(
	c *v1.Cluster, m *v1.Machine, ranges management.Ranges, machines []v1.Machine,
	login func(secret, host string) management.Login,
) agentapi.MachineConfig {
	spec := c.Status.Accepted
	config := agentapi.MachineConfig{
		Generation: c.Status.AcceptedGeneration, ClusterName: c.Name, NodeName: m.Spec.NodeName,
		Local: m.Spec.Type == v1.MachineLocal, Version: versionOf(c, m),
		NodeRange: ranges.Nodes, ClusterPodRange: ranges.Pods, ServiceRange: ranges.Services, DNS: ranges.DNS(),
		CNI: spec.Network.CNI != v1.CNINone, RelayOnly: spec.Network.Encrypted(), FeatureGates: spec.FeatureGates,
	}
	config.Address, config.PodRange = management.AddressesOf(m)
	if config.Local {
		limits := local.Limits(spec.LocalMachines)
		config.MilliCPU, config.MemoryBytes = limits.MilliCPU, limits.MemoryBytes
	}
	for i := range machines {
		if other := &machines[i]; other.Spec.ID != m.Spec.ID {
			config.Peers = append(config.Peers, peerOf(other))
		}
	}
	for _, r := range spec.Registries {
		l := login(r.CredentialsSecret, r.Host)
		config.Registries = append(config.Registries, agentapi.Registry{
			Host: strings.ToLower(r.Host), Mirrors: r.Mirrors, PlainHTTP: r.PlainHTTP, CA: pki.Clean(r.CA),
			Username: l.Username, Password: l.Password,
		})
	}
	if spec.Proxy != nil {
		config.Proxy, config.NoProxy = spec.Proxy.URL, spec.Proxy.NoProxy
		l := login(spec.Proxy.CredentialsSecret, spec.Proxy.URL)
		if u, err := url.Parse(spec.Proxy.URL); err == nil && l.Username != "" {
			u.User = url.UserPassword(l.Username, l.Password)
			config.Proxy = u.String()
		}
	}
	for _, image := range c.Status.Images {
		config.Images = append(config.Images, agentapi.Image{SHA256: image.SHA256, Serial: image.Serial})
	}
	return config
}

// versionOf returns the machine's version, which lags behind the cluster's until an upgrade reaches the machine.
func versionOf(c *v1.Cluster, m *v1.Machine) string {
	return cmp.Or(m.Status.Version, c.Status.Version)
}

func peerOf(m *v1.Machine) agentapi.Peer {
	peer := agentapi.Peer{ID: m.Spec.ID, Name: m.Spec.NodeName, Local: m.Spec.Type == v1.MachineLocal}
	peer.Address, peer.PodRange = management.AddressesOf(m)
	for _, text := range m.Status.Agent.Endpoints {
		if endpoint, err := netip.ParseAddr(text); err == nil {
			peer.Endpoints = append(peer.Endpoints, endpoint)
		}
	}
	return peer
}
