package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/upgrade"
)

// Verdict is what the service would make of a spec.
type Verdict struct {
	Version        string
	Pods, Services netip.Prefix
	Notice         string // on the version
	Warnings       []string
	// MissingSecret is no fault of the spec: a file may hold both.
	MissingSecret error
}

// Check judges a cluster's spec against its status and the host, and fetches its programs. It makes nothing.
func (r *Reconciler) Check(ctx context.Context, c *v1.Cluster, progress func(string)) (v Verdict, err error) {
	if err := validate(c.Spec); err != nil {
		return v, err
	}
	if err := checkReplicas(c, r.MaxReplicas); err != nil {
		return v, fmt.Errorf("spec.replicas: %w", err)
	}
	if c, err = r.asRestored(ctx, c); err != nil {
		return v, err
	}
	if err := r.checkGrant(ctx, c); err != nil {
		return v, err
	}
	if v.Pods, v.Services, err = r.rangesFor(c); err != nil {
		return v, err
	}
	if v.Warnings, err = r.Host.Check(ctx, c.Spec.LocalMachines, int(c.Spec.Nodes-c.Status.LocalNodes)); err != nil {
		return v, err
	}
	if err := r.checkCapacity(ctx, r.Records, c, demandOf(c)); err != nil {
		return v, err
	}
	if v.Version = c.Status.Version; v.Version == "" {
		if v.Version, v.Notice, err = r.firstVersion(ctx, c.Spec, progress); err != nil {
			return v, fmt.Errorf("spec.version: %w", err)
		}
	} else if err := r.checkNextVersion(ctx, c); err != nil {
		return v, fmt.Errorf("spec.version: %w", err)
	}
	if _, err := upgrade.ParseWindow(c.Spec.Upgrades.Window); err != nil {
		return v, fmt.Errorf("spec.upgrades.window: %w", err)
	}
	if _, err := r.Supply.Plane(ctx, v.Version, progress); err != nil {
		return v, err
	}
	if c.Spec.Nodes > 0 {
		if _, err := r.Supply.Node(ctx, v.Version, runtime.GOARCH, progress); err != nil {
			return v, err
		}
	}
	if err := r.checkOptions(ctx, c.Spec, v.Version); err != nil {
		return v, err
	}
	if err = r.checkLogins(ctx, c); errors.Is(err, management.ErrGone) {
		v.MissingSecret, err = err, nil
	}
	return v, err
}

func (r *Reconciler) firstVersion(ctx context.Context, spec v1.ClusterSpec, progress func(string)) (version, notice string, err error) {
	if spec.Channel != "" {
		offered, err := r.Supply.Offered(ctx)
		if version = upgrade.Resolve(spec.Channel, offered); version != "" || err != nil {
			return version, "", err
		}
	}
	return r.Supply.Resolve(ctx, spec.Version, progress) // With nothing on offer, this says why.
}

// checkNextVersion refuses a new version that no upgrade could lead to.
func (r *Reconciler) checkNextVersion(ctx context.Context, c *v1.Cluster) error {
	if upgrade.Satisfies(c.Status.Version, c.Spec.Version) || c.Status.Accepted != nil && c.Spec.Version == c.Status.Accepted.Version {
		return nil
	}
	_, err := r.pathTo(ctx, c.Status.Version, c.Spec.Version)
	return err
}

func (r *Reconciler) checkOptions(ctx context.Context, spec v1.ClusterSpec, version string) error {
	if len(spec.FeatureGates)+len(spec.AdmissionPlugins.Enable)+len(spec.AdmissionPlugins.Disable) == 0 {
		return nil
	}
	options, err := r.Supply.Options(context.WithoutCancel(ctx), version)
	if err != nil {
		return err
	}
	return validateOptions(spec, version, options)
}

// fetching is true of an error that passes once a download has finished.
func fetching(err error) bool {
	_, is := errors.AsType[*artifacts.FetchingError](err)
	return is
}

func (r *Reconciler) rangesFor(c *v1.Cluster) (pods, services netip.Prefix, err error) {
	if ranges, err := management.RangesOf(c); err == nil {
		return ranges.Pods, ranges.Services, validateRoom(c.Spec, ranges.Pods)
	}
	routed, err := r.Host.Routed()
	if err != nil {
		return pods, services, err
	}
	if pods, services, err = chooseRanges(c.Spec.Network, r.Network, routed); err != nil {
		return pods, services, err
	}
	return pods, services, validateRoom(c.Spec, pods)
}

func (r *Reconciler) checkLogins(ctx context.Context, c *v1.Cluster) error {
	check := func(path *field.Path, secret, host string) error {
		if secret == "" {
			return nil
		}
		if _, err := r.Records.Login(ctx, c.Namespace, secret, host); err != nil {
			return fmt.Errorf("%s: %w", path.Child("credentialsSecret"), err)
		}
		return nil
	}
	for i, registry := range c.Spec.Registries {
		if err := check(specPath.Child("registries").Index(i), registry.CredentialsSecret, registry.Host); err != nil {
			return err
		}
	}
	if proxy := c.Spec.Proxy; proxy != nil {
		return check(specPath.Child("proxy"), proxy.CredentialsSecret, proxy.URL)
	}
	return nil
}

// accept records a new spec as the one to run, unless it is refused: then the cluster stays as it was.
func (p *pass) accept(ctx context.Context) (condition.Step, error) {
	c := p.cluster
	if c.Status.AcceptedGeneration == c.Generation {
		if recorded := condition.Of(c.Status.Conditions, v1.ConditionAccepted); recorded.Done {
			if !strings.HasPrefix(recorded.Message+";", "Kubernetes "+c.Status.Version+";") {
				recorded.Message = "Kubernetes " + c.Status.Version // It was upgraded since.
			}
			return recorded, nil
		}
	}
	// A download goes on after this, and a later pass finds it done.
	patience, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	v, err := p.Check(patience, c, nil)
	if err == nil {
		err = v.MissingSecret
	}
	unreachable := errors.Is(err, binaries.ErrUnreachable) && !errors.Is(err, binaries.ErrUnknownVersion)
	if fetching(err) || unreachable || errors.Is(err, context.DeadlineExceeded) {
		return condition.Pending(v1.ConditionAccepted, "Fetching", err.Error()), nil
	}
	if err != nil {
		return condition.Stalled(v1.ConditionAccepted, "Refused", err.Error()), nil
	}

	p.Reconciler.ranges.Lock()
	defer p.Reconciler.ranges.Unlock()
	// Again under the lock, since another cluster may have taken the rest of the quota, or of the host.
	if err := cmp.Or(p.checkGrant(ctx, c), p.checkCapacity(ctx, p.Records.Fresh, c, demandOf(c))); err != nil {
		return condition.Stalled(v1.ConditionAccepted, "Refused", err.Error()), nil
	}
	if c.Status.Network.NodeRange == "" {
		var all v1.ClusterList
		if err := p.Records.Fresh.List(ctx, &all); err != nil {
			return condition.Step{}, err
		}
		nodes, err := ipam.NextBlock(p.Network, nodeRanges(all.Items))
		if err != nil {
			return condition.Stalled(v1.ConditionAccepted, "NoRoom", err.Error()), nil
		}
		c.Status.Network = v1.Ranges{NodeRange: nodes.String(), PodRange: v.Pods.String(), ServiceRange: v.Services.String()}
	}
	c.Status.Version, c.Status.Accepted, c.Status.AcceptedGeneration = v.Version, c.Spec.DeepCopy(), c.Generation
	message := "Kubernetes " + v.Version
	if v.Notice != "" {
		message += "; " + v.Notice
	}
	step := condition.Done(v1.ConditionAccepted, "Valid", message)
	return step, acceptStep.Run(func() error {
		return p.report(ctx, step, condition.Pending(v1.ConditionControlPlaneReady, "Applying", "applying the spec"))
	})
}

func nodeRanges(clusters []v1.Cluster) (used []netip.Prefix) {
	for i := range clusters {
		if ranges, err := management.RangesOf(&clusters[i]); err == nil {
			used = append(used, ranges.Nodes)
		}
	}
	return used
}
