package hosted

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

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/pod"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/endpoint/operator"
	"github.com/wetdock/wetdock/internal/service/install"
	"github.com/wetdock/wetdock/internal/wire"
)

// newPlatform builds the service.Platform, and adds the tasks that only an installation has.
// users accepts the connections for the management API.
func (s *hosted) newPlatform(ctx context.Context, svc *service.Service, users net.Listener) (service.Platform, error) {
	store := storageOutside(s.home, s.identityFiles)
	if s.options.Hosted.InCluster {
		store = storageInCluster(s.direct, svc.ServiceCA, s.identityFiles)
	}
	core, errCore := typedcorev1.NewForConfig(s.config)
	pods, errPods := s.addRunner(ctx, svc)
	edges, errEdges := s.newEdges(ctx, svc)
	proxy, errProxy := s.addUserAccess(svc, store.audit, users)
	if err := errors.Join(errCore, errPods, errEdges, errProxy, s.installPool(ctx), svc.Go(store.run, s.keepIdentityCurrent)); err != nil {
		return service.Platform{}, err
	}
	syncEdges := func(ctx context.Context) error {
		plan, err := loadbalancer.ReadPlan(ctx, svc.Management)
		if err != nil {
			return err
		}
		services, ranges := plan.Edge(s.Network)
		return edges.Sync(ctx, byCluster(plan, services), ranges)
	}
	return service.Platform{
		Installation: true, Driver: nil, MachineDirs: "", CheckCapacity: nil, ManagementAPI: nil,
		Runner: cmp.Or(s.runnerOverride, plane.Runner(pods)), MaxReplicas: wire.MaxMembers, Planes: pods,
		Host: &noMachines{Manager: edges, store: store}, Edge: service.Edge{Sync: syncEdges, Survey: edges.Survey},
		BackupSite: store.site, Images: store.images, Audit: store.audit, ManagementAudit: store.audit.Copy,
		Diagnostics: operator.OnCluster(core), Proxy: proxy,
		OwnKeys: func() (string, plane.Keys, error) {
			keys := s.identity.Load().keys
			return keys.ServiceCA.Bundle(), keys.Management, nil
		},
	}, nil
}

func (s *hosted) addRunner(ctx context.Context, svc *service.Service) (*pod.Runner, error) {
	runner := &pod.Runner{Config: pod.Config{
		Options: s.options.Hosted, ServiceID: s.ID, Host: s.config, Client: s.direct, Pods: svc.Manager.GetCache(), Dial: s.dial,
		Identity: svc.ClientTLS, BinariesDir: s.home.Binaries(),
	}}
	runner.Image = cmp.Or(runner.Image, install.DefaultImage())
	var err error
	runner.Canary, err = s.hostAPI(ctx)
	if err != nil {
		return nil, err
	}
	pods, err := svc.Manager.GetCache().GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return nil, err
	}
	changed := func(o any) {
		if o, ok := o.(*corev1.Pod); ok && o.Labels[installation.PlaneLabel] != "" {
			svc.PlaneChanged(o.Labels[installation.PlaneLabel])
		}
	}
	_, err = pods.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(_, o any) { changed(o) }, DeleteFunc: changed})
	return runner, errors.Join(err, svc.Manager.Add(runner))
}

// hostAPI returns the address at which the host cluster's pods reach its API server.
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
	var found corev1.Service
	if err := s.direct.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &found); err != nil {
		return "", fmt.Errorf("read the Service %s/%s: %w", namespace, name, err)
	}
	return net.JoinHostPort(found.Spec.ClusterIP, strconv.Itoa(int(found.Spec.Ports[0].Port))), nil
}

func (s *hosted) newEdges(ctx context.Context, svc *service.Service) (_ *edgepods.Manager, err error) {
	door := s.advertise
	if s.options.Hosted.InCluster {
		door, err = s.clusterAddress(ctx, installation.Namespace, installation.FrontDoorService)
		if err != nil {
			return nil, err
		}
	}
	return edgepods.New(edgepods.Config{
		Client: s.direct, Pods: svc.Manager.GetCache(), Dial: s.dial, Identity: svc.ClientTLS,
		ServiceID: s.ID, ServiceCA: svc.ServiceCA, Network: s.Network, FrontDoorAddress: door,
	}), nil
}

// byCluster groups the services by cluster ID. Every cluster that has an ID gets an entry.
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

// installPool creates the internal address pool of a new installation, which has no project yet.
// No external pool is built in, since no traffic would be routed to it.
func (s *hosted) installPool(ctx context.Context) error {
	var projects v1.ProjectList
	if err := s.direct.List(ctx, &projects, client.Limit(1)); err != nil || len(projects.Items) > 0 {
		return err
	}
	return loadbalancer.InstallPool(ctx, s.direct, s.Network, v1.Internal)
}
