package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/pod"
	"github.com/wetdock/wetdock/internal/service/endpoint"
	"github.com/wetdock/wetdock/internal/service/install"
	"github.com/wetdock/wetdock/internal/wire"
)

func (s *hosted) furnish(ctx context.Context, p *parts) error {
	p.records.Client = withProjectSecrets(p.records.Client, s.direct)
	store := storageOutside(s.home, s.identityFiles)
	if s.options.Hosted.InCluster {
		store = storageInCluster(s.direct, s.keys.ServiceCA, s.identityFiles)
	}
	core, errCore := typedcorev1.NewForConfig(s.config)
	runner, errRunner := s.addRunner(ctx, p)
	edges, errEdges := s.addEdges(ctx, p)
	if err := errors.Join(errCore, errRunner, errEdges); err != nil {
		return err
	}
	if p.runner = runner; s.standIn != nil {
		p.runner = s.standIn
	}
	host := &noMachines{Fleet: edges, store: store}
	p.clusters.Host, p.clusters.MaxReplicas, p.clusters.ManagementAudit = host, wire.MaxMembers, store.audit.Copy
	p.server.Host, p.server.Base, p.server.Images, p.server.Audit = host, endpoint.OnCluster(core), store.images, store.audit
	p.server.Info.Installation = true
	p.collector.Planes, p.collector.Images = runner, store.images
	p.backups = &backup.Keeper{Clock: s.clock, Records: p.records, Runner: p.runner, Site: store.site, ServiceID: s.ID, Started: s.started}
	p.metrics.OwnKeys = func() (string, plane.Keys, error) {
		keys := s.identity.Load().keys
		return keys.ServiceCA.Bundle(), keys.Management, nil
	}
	return errors.Join(addAccess(p.mgr, p.server, s.keys, s.api), p.mgr.Add(manager.RunnableFunc(store.run)), p.mgr.Add(manager.RunnableFunc(s.tendIdentity)))
}

func (s *hosted) addRunner(ctx context.Context, p *parts) (*pod.Runner, error) {
	runner := &pod.Runner{Config: pod.Config{
		Options: s.options.Hosted, ServiceID: s.ID, Host: s.config, Client: s.direct, Pods: p.mgr.GetCache(), Dial: s.dial,
		Identity: p.identity, Programs: s.home.Programs(),
	}}
	runner.Image = cmp.Or(runner.Image, install.DefaultImage())
	var err error
	if runner.Canary, err = s.hostAPI(ctx); err != nil {
		return nil, err
	}
	pods, err := p.mgr.GetCache().GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return nil, err
	}
	changed := func(o any) {
		if o, ok := o.(*corev1.Pod); ok && o.Labels[installation.PlaneLabel] != "" {
			p.events.planeChanged(o.Labels[installation.PlaneLabel])
		}
	}
	_, err = pods.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, o any) { changed(o) }, DeleteFunc: changed})
	return runner, errors.Join(err, p.mgr.Add(runner))
}

// hostAPI is where the host cluster's pods reach its API server.
func (s *hosted) hostAPI(ctx context.Context) (netip.AddrPort, error) {
	if s.options.Hosted.InCluster {
		return netip.ParseAddrPort(net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")))
	}
	address, err := s.clusterAddress(ctx, corev1.NamespaceDefault, "kubernetes")
	if err != nil {
		return netip.AddrPort{}, err
	}
	return netip.ParseAddrPort(address)
}

func (s *hosted) clusterAddress(ctx context.Context, namespace, name string) (string, error) {
	var service corev1.Service
	if err := s.direct.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &service); err != nil {
		return "", fmt.Errorf("read the Service %s/%s: %w", namespace, name, err)
	}
	return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(service.Spec.Ports[0].Port))), nil
}

func (s *hosted) addEdges(ctx context.Context, p *parts) (_ *edgepods.Fleet, err error) {
	door := s.advertise
	if s.options.Hosted.InCluster {
		if door, err = s.clusterAddress(ctx, installation.Namespace, installation.FrontDoorService); err != nil {
			return nil, err
		}
	}
	edges := edgepods.New(edgepods.Config{
		Client: s.direct, Pods: p.mgr.GetCache(), Dial: s.dial, Identity: p.identity,
		ServiceID: s.ID, ServiceCA: s.keys.ServiceCA, Network: s.Network, Door: door,
	})
	sync := func(ctx context.Context) error {
		plan, err := loadbalancer.ReadPlan(ctx, p.records)
		if err != nil {
			return err
		}
		services, ranges := plan.Edge(s.Network)
		return edges.Sync(ctx, byCluster(plan, services), ranges)
	}
	p.balancers, err = s.addBalancers(p, loadbalancer.Config{Routers: edges, SyncEdge: sync, Survey: edges.Survey})
	return edges, errors.Join(err, s.installPool(ctx))
}

// byCluster has an entry for each cluster's id.
func byCluster(plan loadbalancer.Plan, services []edge.Service) map[string][]edge.Service {
	byBlock := map[string][]edge.Service{}
	for _, s := range services {
		byBlock[s.Block.String()] = append(byBlock[s.Block.String()], s)
	}
	all := make(map[string][]edge.Service, len(plan.Clusters))
	for i := range plan.Clusters {
		if status := &plan.Clusters[i].Status; status.ID != "" {
			all[status.ID] = byBlock[status.Network.NodeRange]
		}
	}
	return all
}

// installPool is for a new installation, which has no project yet. No external pool is built in, since nothing would lead there.
func (s *hosted) installPool(ctx context.Context) error {
	var projects v1.ProjectList
	if err := s.direct.List(ctx, &projects, client.Limit(1)); err != nil || len(projects.Items) > 0 {
		return err
	}
	return loadbalancer.InstallPool(ctx, s.direct, s.Network, v1.Internal)
}
