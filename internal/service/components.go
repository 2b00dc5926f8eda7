package service

import (
	"time"

	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/cluster/etcdquota"
	"github.com/wetdock/wetdock/internal/cluster/findings"
	"github.com/wetdock/wetdock/internal/cluster/operation"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/machine"
	"github.com/wetdock/wetdock/internal/machine/pool"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// components are what the controllers and the endpoint are made of.
type components struct {
	clusterClients *clusterclient.Pool
	validator      *validation.Validator
	nodePools      *pool.Reconciler
	nodeRanges     *management.NodeRanges
	operations     *operation.Manager
	etcd           *etcdquota.Enforcer
	clusters       *cluster.Reconciler
	machines       *machine.Reconciler
	volumes        *volume.Manager
	loadBalancers  *loadbalancer.Reconciler
	backups        *backup.Manager
	projects       *project.Reconciler
	logins         *signin.Logins
	findings       *findings.Poster
	collector      *gc.Collector
	// newToken creates a token for users, and for machines on other hosts.
	newToken func(expires time.Time) jointoken.Token
}

// newComponents builds each component from those before it.
func (s *Service) newComponents(p Platform) (*components, error) {
	set, objects := s.Settings, s.Management
	ca, err := pki.ParseCert(s.ServiceCA[0].Cert)
	if err != nil {
		return nil, err
	}
	tokensFor := func(frontDoor string) func(time.Time) jointoken.Token {
		return func(expires time.Time) jointoken.Token {
			return jointoken.New(set.ID, frontDoor, jointoken.PinOf(ca), expires)
		}
	}

	clusterClients := &clusterclient.Pool{FrontDoor: set.Loopback(), Identity: s.ClientTLS, OnChange: s.events.clusterObjectChanged}
	var (
		installationID string
		storedImages   *loadedimages.Archives
	)
	if p.Installation {
		installationID, storedImages = set.ID, p.Images
	}
	volumes := volume.NewManager(objects, clusterClients, p.MachineDirs)
	nodeRanges := management.NewNodeRanges(objects, set.Network)
	planes := controlplane.New(controlplane.Config{
		Management: objects, Runner: p.Runner, Artifacts: s.Artifacts, ClusterClients: clusterClients, Clock: s.Clock,
		ServiceCA: s.ServiceCA, CertificateLife: set.CertificateLife, Advertise: s.Advertise, Domain: set.Domain,
	})
	backups := backup.New(backup.Config{
		Management: objects, Runner: p.Runner, Platform: p.BackupSite, ServeCopy: planes.ServeCopy,
		Clock: s.Clock, ServiceID: set.ID, Started: s.Started,
	})
	loadBalancers := loadbalancer.New(loadbalancer.Config{
		Management: objects, ClusterClients: clusterClients, Routers: p.Host, NodeRanges: nodeRanges,
		SyncEdge: p.Edge.Sync, Survey: p.Edge.Survey, Advertised: p.Edge.Advertised, Main: p.Edge.Main,
		ServiceCA: s.ServiceCA, CertificateLife: set.CertificateLife, Network: set.Network,
	})
	validator := validation.New(validation.Config{
		Management: objects, Artifacts: s.Artifacts, Backups: backups, Host: p.Host, Clock: s.Clock,
		CheckCapacity: p.CheckCapacity, MaxReplicas: p.MaxReplicas, Network: set.Network,
	})
	nodePools := pool.New(pool.Config{Management: objects, Volumes: volumes, EnsureRouter: p.Host.EnsureRouter})
	etcd := etcdquota.New(etcdquota.Config{Management: objects, Runner: p.Runner, Clock: s.Clock, CheckGrowth: p.Host.CheckEtcdGrowth})
	operations := operation.New(operation.Config{
		Management: objects, Planes: planes, Validator: validator, Artifacts: s.Artifacts, ClusterClients: clusterClients,
		Backups: backups, Volumes: volumes, Clock: s.Clock, StopRouter: p.Host.StopRouter, ManagementAudit: p.ManagementAudit,
	})
	projects := &project.Reconciler{Management: objects, Installation: installationID}
	collector := gc.New(gc.Config{
		Home: s.Home, ServiceID: set.ID, Management: objects, ClusterClients: clusterClients, Volumes: volumes,
		Planes: p.Planes, Images: storedImages, SyncEdge: p.Edge.Sync, Started: s.Started,
	})
	return &components{
		clusterClients: clusterClients, validator: validator, nodePools: nodePools, nodeRanges: nodeRanges, operations: operations, etcd: etcd,
		volumes: volumes, loadBalancers: loadBalancers, backups: backups, projects: projects, collector: collector,
		clusters: cluster.New(cluster.Config{
			Management: objects, Validator: validator, Planes: planes, Etcd: etcd, Machines: nodePools, Operations: operations,
			Artifacts: s.Artifacts, Backups: backups, Volumes: volumes, Clock: s.Clock, NodeRanges: nodeRanges,
			CloseLoadBalancers: loadBalancers.Close, RemoveRouter: p.Host.Remove,
		}),
		machines: machine.New(machine.Config{
			Management: objects, Driver: p.Driver, ClusterClients: clusterClients, Volumes: volumes, Clock: s.Clock,
			NewToken: tokensFor(p.Host.FrontDoor()),
		}),
		logins:   &signin.Logins{Management: objects, NewToken: tokensFor(s.Advertise)},
		findings: &findings.Poster{ClusterClients: clusterClients},
		newToken: tokensFor(s.Advertise),
	}, nil
}
