package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// managementAPI is the way to the service's own API.
type managementAPI struct {
	config  *rest.Config
	scheme  *runtime.Scheme
	network netip.Prefix
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme))
}

func (r Record) managementSpec() plane.Spec {
	return plane.Spec{
		ID: r.ID, Name: "the management API", Management: true, Domain: r.Domain, CertificateLife: r.CertificateLife,
		ServiceRange: netip.MustParsePrefix("10.96.0.0/24"), // Required, and never routed.
	}
}

// ensureBase keeps the front door and the management API running, and reports on their programs.
func (s *single) ensureBase(ctx context.Context) ([]supervise.Status, error) {
	s.base.mu.Lock()
	defer s.base.mu.Unlock()
	version := s.managementVersion()
	programs, err := s.supply.Plane(ctx, cmp.Or(version.UpgradingTo, version.Version), func(line string) { slog.Info(line) })
	if err != nil {
		return nil, err
	}
	spec := s.managementSpec()
	spec.Programs, spec.ServiceCA = programs, s.keys.ServiceCA.Bundle()
	if err := s.keys.renew(s.home, spec); err != nil {
		return nil, err
	}
	if err := s.way.Use(s.keys.Management.Access(plane.LeafService, s.ID, s.Loopback(), "")); err != nil {
		return nil, err
	}
	description, err := plane.Describe(spec, s.keys.Management)
	if err != nil {
		return nil, err
	}
	description.Founded = gc.ManagementHasServed(s.home)
	report, err := s.runner.Ensure(ctx, description)
	if err != nil {
		return nil, err
	}
	door, err := s.ensureFrontDoor(ctx)
	if err != nil {
		return nil, err
	}
	if report.Obstacle.Reason == v1.ReasonDataLost {
		return nil, fmt.Errorf("%w in %s, and the management API never starts empty; mount it or put it back, or run wetdock down and wetdock backup rebuild",
			gc.ErrLost, s.home.PlaneData(s.ID))
	}
	kubeconfig, err := s.keys.operatorConfig(s.ID, s.Loopback(), "wetdock")
	if err != nil {
		return nil, err
	}
	return append(door, report.Programs...), writeClientConfigs(s.home, kubeconfig)
}

// startManagement returns once the management API serves wetdock's kinds.
func (s *single) startManagement(ctx context.Context) (managementAPI, error) {
	s.base.version.Store(&userapi.ManagementAPI{Version: s.Version, UpgradingTo: s.UpgradingTo})
	if err := s.rotateIfAsked(ctx); err != nil {
		return managementAPI{}, err
	}
	m, err := s.awaitManagement(ctx)
	if err == nil || ctx.Err() != nil || s.UpgradingTo == "" {
		return m, err
	}
	// An upgrade was interrupted, and its version cannot start.
	if err := errors.Join(s.runner.Stop(ctx, s.ID), s.abandonUpgrade(s.UpgradingTo, err)); err != nil {
		return m, err
	}
	return s.awaitManagement(ctx)
}

// addManagementUpkeep adds what upgrades the management API and rotates its CA.
func (s *single) addManagementUpkeep(p *parts) error {
	p.server.ManagementAPI = s.managementVersion
	return errors.Join(
		p.mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return s.followDefaultVersion(ctx, p.records) })),
		p.mgr.Add(watchRevocation(revocationFile{s.home}, p.server)))
}

// probeManagement fails unless the management API is ready. The gateway holds connections while
// the API server starts, and the short timeout lets a failure be seen soon.
func (s *single) probeManagement(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	req, err := rpc.NewRequest(ctx, s.way.Access().Server, "GET /readyz", nil)
	if err != nil {
		return err
	}
	return rpc.Call(&http.Client{Transport: &s.way}, req, nil)
}

func (s *single) awaitManagement(ctx context.Context) (managementAPI, error) {
	before, err := sandbox.Sandbox{Dir: filepath.Join(s.home.Planes(), s.ID)}.State()
	if err != nil {
		return managementAPI{}, err
	}
	found, err := s.ensureBase(ctx)
	if err != nil {
		return managementAPI{}, err
	}
	earlier := map[string]int{} // Failures from before this start do not show that a program cannot run now.
	for _, status := range found {
		earlier[status.Name] = status.Failures
	}
	m := managementAPI{config: s.way.REST(), network: s.Network}
	if m.scheme, err = newScheme(); err != nil {
		return m, err
	}
	var last error
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 30*time.Minute, true, func(ctx context.Context) (bool, error) {
		if last = s.probeManagement(ctx); last == nil {
			last = m.install(ctx, !before.Running)
		}
		if last == nil {
			return true, nil
		}
		if apierrors.IsInvalid(last) {
			return false, last
		}
		statuses, err := s.ensureBase(ctx)
		for _, status := range statuses {
			if status.Failures > max(3, earlier[status.Name]+1) {
				return false, fmt.Errorf("cannot start: %s", supervise.Fault(statuses))
			}
		}
		return false, err
	})
	if wait.Interrupted(err) {
		err = fmt.Errorf("the management API did not come up: %w", last)
	}
	return m, err
}

func (m managementAPI) install(ctx context.Context, cold bool) error {
	c, err := client.New(m.config, client.Options{Scheme: m.scheme})
	if err != nil {
		return err
	}
	if err := applyDefinitions(ctx, c); err != nil {
		return err
	}
	for _, name := range []string{v1.SystemNamespace, v1.DefaultProject} {
		if err := client.IgnoreAlreadyExists(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})); err != nil {
			return err
		}
	}
	if err := errors.Join(loadbalancer.InstallPools(ctx, c, m.network), installProjects(ctx, c)); err != nil {
		return err
	}
	var clusters v1.ClusterList
	var machines v1.MachineList
	if err := errors.Join(c.List(ctx, &clusters), c.List(ctx, &machines), c.List(ctx, &v1.RemovalList{})); err != nil || !cold {
		return err
	}
	// Everything was stopped, so what was proven before is proven no longer.
	for i := range clusters.Items {
		err = errors.Join(err, unprove(ctx, c, &clusters.Items[i], &clusters.Items[i].Status.Conditions))
	}
	for i := range machines.Items {
		machines.Items[i].Status.Tunnel = nil
		err = errors.Join(err, unprove(ctx, c, &machines.Items[i], &machines.Items[i].Status.Conditions))
	}
	return err
}

func applyDefinitions(ctx context.Context, c client.Client) error {
	files, err := fs.Glob(v1.CRDs, "crds/*.yaml")
	if err != nil {
		return err
	}
	for _, name := range files {
		text, err := v1.CRDs.ReadFile(name)
		if err != nil {
			return err
		}
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(text, o); err != nil {
			return err
		}
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("wetdock"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

func unprove(ctx context.Context, c client.Client, o client.Object, conditions *[]metav1.Condition) error {
	accepted := meta.FindStatusCondition(*conditions, v1.ConditionAccepted)
	*conditions = nil
	if accepted != nil {
		*conditions = []metav1.Condition{*accepted}
	}
	condition.Set(conditions, o.GetGeneration(), "", condition.Pending(v1.ConditionReady, "Starting", "starting"))
	return client.IgnoreNotFound(c.Status().Update(ctx, o))
}
