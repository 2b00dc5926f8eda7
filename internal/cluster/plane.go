package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

// ensurePlane makes the keys, the running plane, and the ways into it.
func (p *pass) ensurePlane(ctx context.Context) error {
	c := p.cluster
	description, keys, err := p.describe(ctx)
	if err != nil {
		return err
	}
	err = planeStep.RunIf(c.Status.Endpoint == "", func() (err error) {
		p.plane, err = p.Runner.Ensure(ctx, description)
		return err
	})
	if err != nil {
		return err
	}
	p.keys = keys
	if p.guest, err = p.Guests.Open(c.Status.ID, keys.Access(plane.LeafService, c.Status.ID, p.Guests.FrontDoor, "")); err != nil {
		return err
	}
	admin := keys.Access(plane.LeafAdmin, c.Status.ID, p.Advertise, p.Domain)
	c.Status.Endpoint = admin.Server
	return p.ensureKubeconfig(ctx, admin)
}

// describe saves the keys first, if they are new or renewed.
func (p *pass) describe(ctx context.Context) (d plane.Description, keys plane.Keys, err error) {
	c := p.cluster
	programs, err := p.Supply.Plane(ctx, cmp.Or(p.version, c.Status.Version), nil)
	if err != nil {
		return d, keys, err
	}
	accepted := c.Status.Accepted
	spec := plane.Spec{
		ID: c.Status.ID, Name: c.Name, Domain: p.Domain, ServiceRange: p.ranges.Services,
		FeatureGates: accepted.FeatureGates, EnableAdmission: accepted.AdmissionPlugins.Enable, DisableAdmission: accepted.AdmissionPlugins.Disable,
		ExtraAPIs: accepted.ExtraAPIs, Programs: programs, ServiceCA: p.ServiceCA.Bundle(), Machines: roster(p.machines), CertificateLife: p.CertificateLife,
		Replicas: int(accepted.Replicas),
	}
	spec.Machines = append(spec.Machines, gateway.Machine{ID: c.Status.ID, Name: "router", Address: ipam.RouterAddress(p.ranges.Nodes), Router: true})
	for _, text := range accepted.Network.APISourceRanges {
		source, err := netip.ParsePrefix(text)
		if err != nil {
			return d, keys, fmt.Errorf("spec.network.apiSourceRanges: %w", err)
		}
		spec.APISources = append(spec.APISources, source)
	}
	if raised := c.Status.Etcd.RaisedLimit; accepted.Etcd.Quota != nil || raised > 0 {
		spec.EtcdQuota = max(accepted.Etcd.QuotaBytes(), raised)
	}
	spec.ControllersRestartedAt = c.Status.Etcd.ControllersRestartedAt.Time
	if keys, err = p.ensureKeys(ctx, spec); err != nil {
		return d, keys, err
	}
	if d, err = plane.Describe(spec, keys); err != nil {
		return d, keys, err
	}
	d.Founded, d.Files[plane.VersionFile] = c.Status.Replicas > 0, []byte(cmp.Or(p.version, c.Status.Version)+"\n")
	d.Files[plane.ProjectFile] = []byte(c.Namespace + "\n")
	return d, keys, nil
}

func roster(machines []v1.Machine) (all []gateway.Machine) {
	for i := range machines {
		address, pods := management.AddressesOf(&machines[i])
		all = append(all, gateway.Machine{ID: machines[i].Spec.ID, Name: machines[i].Spec.NodeName, Address: address, PodRange: pods})
	}
	return all
}

func (p *pass) ensureKeys(ctx context.Context, spec plane.Spec) (plane.Keys, error) {
	stored, err := p.Records.Keys(ctx, spec.ID)
	if errors.Is(err, management.ErrGone) {
		if p.cluster.Status.Endpoint != "" {
			// New keys could not read the Secrets in its etcd, and would overwrite the last copy of the old ones.
			return plane.Keys{}, fmt.Errorf("its keys are missing; put back the Secret %s/%s", v1.SystemNamespace, management.KeysName(spec.ID))
		}
		stored.Keys, err = plane.NewKeys(spec.ID, p.Clock.Now())
	}
	if err != nil {
		return plane.Keys{}, err
	}
	var rotated, renewed bool
	if p.rotation.Stage != 0 {
		if stored.Keys, rotated, err = stored.Rotate(spec.ID, p.rotation, p.Clock.Now()); err != nil {
			return plane.Keys{}, err
		}
	}
	if stored.Keys, renewed, err = stored.Renew(spec, p.ServiceCA, p.Clock.Now()); err != nil || !rotated && !renewed {
		return stored.Keys, err
	}
	save := keysStep
	if rotated {
		save = stageSteps[stored.Rotation.Stage]
	}
	return stored.Keys, save.Run(func() error { return p.Records.SaveKeys(ctx, spec.ID, stored) })
}

// contextName is a cluster's name in kubeconfigs.
func contextName(c *v1.Cluster) string {
	if c.Namespace == v1.DefaultProject {
		return "wetdock-" + c.Name
	}
	return "wetdock-" + c.Namespace + "-" + c.Name
}

func (p *pass) ensureKubeconfig(ctx context.Context, admin plane.Access) error {
	c := p.cluster
	content, err := admin.Kubeconfig(contextName(c))
	if err != nil {
		return err
	}
	// Flux and Cluster API's tools look under "value".
	want := &corev1.Secret{ObjectMeta: management.Beside(c, c.KubeconfigSecret()), Data: map[string][]byte{v1.KubeconfigKey: content, "value": content}}
	var have corev1.Secret
	switch err := p.Records.Get(ctx, client.ObjectKeyFromObject(want), &have); {
	case apierrors.IsNotFound(err):
		return kubeconfigStep.Run(func() error { return client.IgnoreAlreadyExists(p.Records.Create(ctx, want)) })
	case err != nil:
		return err
	case have.Labels[v1.ClusterLabel] != c.Name:
		return fmt.Errorf("the Secret %s is not wetdock's, and is in the way of the kubeconfig; delete it", have.Name)
	case bytes.Equal(have.Data[v1.KubeconfigKey], content):
		return nil
	}
	want.ResourceVersion = have.ResourceVersion
	return p.Records.Update(ctx, want)
}
