// Package controlplane gives a Cluster its running control plane, with its keys and its admin kubeconfig.
// What a control plane consists of is in package plane.
package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"k8s.io/utils/clock"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

var planeStep = crashpoint.Declare("create", "plane")

// Config is what a Manager depends on.
type Config struct {
	Management     *management.Client
	Runner         plane.Runner
	Artifacts      *artifacts.Manager
	ClusterClients *clusterclient.Pool
	Clock          clock.PassiveClock

	ServiceCA       pki.Authority
	CertificateLife time.Duration
	// Advertise is the front door's address as users reach it.
	Advertise string
	Domain    string
}

// Manager runs the control planes of all clusters.
type Manager struct {
	Config
	staging sync.Map // holds the id of each cluster whose data is being staged
}

// New returns a Manager.
func New(config Config) *Manager { return &Manager{Config: config} }

// Target is how an operation wants a control plane to differ from its Cluster's status. The zero value is no difference.
type Target struct {
	Version  string
	Rotation plane.Rotation
}

// State is a control plane as Ensure has found it. After a failure, only a part may be set.
type State struct {
	Report plane.Report
	Keys   plane.Keys
	Client *clusterclient.Client
}

// Ensure creates the keys, runs the control plane, and opens a client of it. It sets the endpoint in c's status.
func (m *Manager) Ensure(ctx context.Context, c *v1.Cluster, machines []v1.Machine, target Target) (s State, _ error) {
	description, keys, err := m.describe(ctx, c, machines, target)
	if err != nil {
		return s, err
	}
	err = planeStep.RunIf(c.Status.Endpoint == "", func() (err error) {
		s.Report, err = m.Runner.Ensure(ctx, description)
		return err
	})
	if err != nil {
		return s, err
	}
	s.Keys = keys
	s.Client, err = m.ClusterClients.Open(c.Status.ID, keys.Access(plane.LeafService, c.Status.ID, m.ClusterClients.FrontDoor, ""))
	if err != nil {
		return s, err
	}
	admin := keys.Access(plane.LeafAdmin, c.Status.ID, m.Advertise, m.Domain)
	c.Status.Endpoint = admin.Server
	return s, m.ensureKubeconfig(ctx, c, admin)
}

// Stop stops a control plane, and keeps its data.
func (m *Manager) Stop(ctx context.Context, id string) error {
	m.ClusterClients.Close(id)
	return m.Runner.Stop(ctx, id)
}

// Remove deletes a control plane with its data. It fails until all of that is gone.
func (m *Manager) Remove(ctx context.Context, id string) error {
	m.ClusterClients.Close(id)
	return m.Runner.Remove(ctx, id)
}

// describe first saves the keys, if they are new or renewed.
func (m *Manager) describe(ctx context.Context, c *v1.Cluster, machines []v1.Machine, target Target) (d plane.Description, keys plane.Keys, err error) {
	version := cmp.Or(target.Version, c.Status.Version)
	spec, err := specOf(c, machines)
	if err != nil {
		return d, keys, err
	}
	spec.Domain, spec.ServiceCA, spec.CertificateLife = m.Domain, m.ServiceCA.Bundle(), m.CertificateLife
	spec.Binaries, err = m.Artifacts.Plane(ctx, version, nil)
	if err != nil {
		return d, keys, err
	}
	keys, err = m.ensureKeys(ctx, c, spec, target.Rotation)
	if err != nil {
		return d, keys, err
	}
	d, err = plane.Describe(spec, keys)
	if err != nil {
		return d, keys, err
	}
	d.Initialized = c.Status.Replicas > 0
	d.Files[plane.VersionFile] = []byte(version + "\n")
	d.Files[plane.ProjectFile] = []byte(c.Namespace + "\n")
	return d, keys, nil
}

// specOf returns the part of a control plane's spec that follows from its Cluster.
func specOf(c *v1.Cluster, machines []v1.Machine) (plane.Spec, error) {
	ranges, err := management.RangesOf(c)
	if err != nil {
		return plane.Spec{}, err
	}
	accepted := c.Status.Accepted
	spec := plane.Spec{
		ID: c.Status.ID, Name: c.Name, ServiceRange: ranges.Services, Replicas: int(accepted.Replicas),
		FeatureGates: accepted.FeatureGates, ExtraAPIs: accepted.ExtraAPIs,
		EnableAdmission: accepted.AdmissionPlugins.Enable, DisableAdmission: accepted.AdmissionPlugins.Disable,
		ControllersRestartedAt: c.Status.Etcd.ControllersRestartedAt.Time,
	}
	for i := range machines {
		m := &machines[i]
		address, pods := management.AddressesOf(m)
		spec.Machines = append(spec.Machines, gateway.Machine{ID: m.Spec.ID, Name: m.Spec.NodeName, Address: address, PodRange: pods})
	}
	if ranges.Nodes.IsValid() {
		spec.Machines = append(spec.Machines, gateway.Machine{ID: c.Status.ID, Name: "router", Address: ipam.RouterAddress(ranges.Nodes), Router: true})
	}
	for _, text := range accepted.Network.APISourceRanges {
		source, err := netip.ParsePrefix(text)
		if err != nil {
			return spec, fmt.Errorf("spec.network.apiSourceRanges: %w", err)
		}
		spec.APISources = append(spec.APISources, source)
	}
	if raised := c.Status.Etcd.RaisedLimit; accepted.Etcd.Quota != nil || raised > 0 {
		spec.EtcdQuota = max(accepted.Etcd.QuotaBytes(), raised)
	}
	return spec, nil
}
