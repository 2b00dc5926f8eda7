package endpoint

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
	"sync"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Changes wakes the agents that wait for news of their cluster. Its zero value is ready.
type Changes struct {
	mu   sync.Mutex
	next map[string]chan struct{}
}

// Notify says that something about a cluster or its machines has changed.
func (c *Changes) Notify(clusterID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting := c.next[clusterID]; waiting != nil {
		close(waiting)
		delete(c.next, clusterID)
	}
}

func (c *Changes) after(clusterID string) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = map[string]chan struct{}{}
	}
	if c.next[clusterID] == nil {
		c.next[clusterID] = make(chan struct{})
	}
	return c.next[clusterID]
}

// config holds the request until there is something new to say.
func (s *Server) config(w http.ResponseWriter, r *http.Request, who caller) error {
	if err := s.admit(r, who.machine); err != nil {
		return err
	}
	timeout := time.After(agentapi.ConfigWait)
	for last := false; ; {
		changed := s.Changes.after(who.cluster.Status.ID)
		now, err := s.machine(r)
		if err != nil {
			s.Changes.Notify(who.cluster.Status.ID) // If the cluster is gone, nothing else would take its entry.
			return err
		}
		config, err := s.configOf(r.Context(), now)
		if err != nil {
			return err
		}
		if last || config.Revision != r.URL.Query().Get("after") {
			return reply(w, config)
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

func (s *Server) configOf(ctx context.Context, who caller) (agentapi.MachineConfig, error) {
	c := who.cluster
	ranges, errRanges := management.RangesOf(c)
	machines, errMachines := s.Records.Machines(ctx, c.Status.ID)
	keys, errKeys := s.Records.Keys(ctx, c.Status.ID)
	files, errFiles := s.Supply.Node(ctx, versionOf(c, who.machine), who.machine.Spec.Architecture, nil)
	if err := errors.Join(errRanges, errMachines, errKeys, errFiles); err != nil {
		return agentapi.MachineConfig{}, err
	}
	config := describeMachine(c, who.machine, ranges, machines, func(secret, host string) management.Login {
		if secret == "" {
			return management.Login{}
		}
		// Without a Secret that was deleted, pulls fail in the registry's own words and all else goes on.
		login, _ := s.Records.Login(ctx, c.Namespace, secret, host)
		return login
	})
	config.ClusterCA, config.ServiceCA, config.Files = keys.CA.Bundle(), s.ServiceCA.Bundle(), files
	config.Rotation = who.machine.Status.Rotation
	if !config.Local {
		plan, err := loadbalancer.ReadPlan(ctx, s.Records)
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

func describeMachine(c *v1.Cluster, m *v1.Machine, ranges management.Ranges, machines []v1.Machine, login func(secret, host string) management.Login) agentapi.MachineConfig {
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
			Host: strings.ToLower(r.Host), Mirrors: r.Mirrors, PlainHTTP: r.PlainHTTP, CA: pki.Clean(r.CA), Username: l.Username, Password: l.Password,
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

// versionOf lags behind the cluster's until the machine has had its turn in an upgrade.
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
