// Package validation decides whether the service can accept a Cluster's spec: its fields, its Kubernetes version,
// its project's quota and the host's capacity. It creates nothing.
package validation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"runtime"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/upgrade"
)

// Host provides what validation must know about the place where the service runs.
type Host interface {
	// Routed lists the ranges that the host already reaches.
	Routed() ([]netip.Prefix, error)
	// Check returns an error if the host cannot run this many more local machines of the given kind.
	Check(ctx context.Context, machines v1.LocalMachines, more int) (warnings []string, err error)
}

// Config is what a Validator depends on.
type Config struct {
	Management *management.Client
	Artifacts  *artifacts.Manager
	Backups    *backup.Manager
	Host       Host
	Clock      clock.PassiveClock
	// CheckCapacity refuses a demand that would use the host's reserve. It is nil where a host cluster schedules the planes.
	CheckCapacity func(wanted, starting capacity.Demand) error
	// MaxReplicas is the most replicas that a control plane can have.
	MaxReplicas int32
	// Network holds every cluster's node range.
	Network netip.Prefix
}

// Validator checks Clusters.
type Validator struct{ Config }

// New returns a Validator.
func New(config Config) *Validator { return &Validator{config} }

// Result is what a valid spec resolves to.
type Result struct {
	Version        string
	Pods, Services netip.Prefix
	Notice         string // about the version
	Warnings       []string
	// MissingSecret does not make the spec invalid, since one file may hold both the Cluster and the Secret.
	MissingSecret error
}

// Refusal is the error for a rejected request. Nothing was changed.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refusef formats a Refusal.
func Refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// hostError is a failure to inspect the host.
type hostError struct{ error }

// IsTransient reports whether a check failed because the management API or the host could not be read. That says nothing about the spec.
func IsTransient(err error) bool {
	_, fromAPI := errors.AsType[*apierrors.StatusError](err)
	_, noAnswer := errors.AsType[*url.Error](err)
	_, fromHost := errors.AsType[hostError](err)
	return fromAPI || fromHost || noAnswer && !errors.Is(err, binaries.ErrUnknownVersion) || errors.Is(err, context.Canceled)
}

// Check validates a cluster's spec against its status and the host, and fetches its binaries.
func (v *Validator) Check(ctx context.Context, c *v1.Cluster, progress func(string)) (result Result, err error) {
	if err := validateFields(c.Spec); err != nil {
		return result, err
	}
	if err := checkReplicas(c, v.MaxReplicas); err != nil {
		return result, fmt.Errorf("spec.replicas: %w", err)
	}
	c, err = v.withBackupSettings(ctx, c)
	if err != nil {
		return result, err
	}
	if err := v.checkQuota(ctx, c); err != nil {
		return result, err
	}
	result.Pods, result.Services, err = v.rangesFor(c)
	if err != nil {
		return result, err
	}
	result.Warnings, err = v.Host.Check(ctx, c.Spec.LocalMachines, int(c.Spec.Nodes-c.Status.LocalNodes))
	if err != nil {
		return result, err
	}
	if err := v.checkCapacity(ctx, v.Management, c, demandOf(c)); err != nil {
		return result, err
	}
	result.Version, result.Notice, err = v.versionFor(ctx, c, progress)
	if err != nil {
		return result, fmt.Errorf("spec.version: %w", err)
	}
	if _, err := upgrade.ParseWindow(c.Spec.Upgrades.Window); err != nil {
		return result, fmt.Errorf("spec.upgrades.window: %w", err)
	}
	if _, err := v.Artifacts.Plane(ctx, result.Version, progress); err != nil {
		return result, err
	}
	if c.Spec.Nodes > 0 {
		if _, err := v.Artifacts.Node(ctx, result.Version, runtime.GOARCH, progress); err != nil {
			return result, err
		}
	}
	if err := v.CheckOptions(ctx, c.Spec, result.Version); err != nil {
		return result, err
	}
	err = v.checkCredentials(ctx, c)
	if errors.Is(err, management.ErrNotFound) {
		result.MissingSecret = err
		return result, nil
	}
	return result, err
}

// CheckLimits repeats the checks that another cluster's acceptance can invalidate, and bypasses the cache.
func (v *Validator) CheckLimits(ctx context.Context, c *v1.Cluster) error {
	return cmp.Or(v.checkQuota(ctx, c), v.checkCapacity(ctx, v.Management.APIReader, c, demandOf(c)))
}

func checkReplicas(c *v1.Cluster, most int32) error {
	switch want, had := max(c.Spec.Replicas, 1), c.Status.Accepted; {
	case want > most:
		return errors.New("this service runs on one host, where more replicas would all fail together; ask for 1, or use a service that runs on Kubernetes")
	case had != nil && want < had.Replicas:
		return fmt.Errorf("a control plane cannot shrink; keep %d, or restore a backup into a new cluster with %d", had.Replicas, want)
	}
	return nil
}

// withBackupSettings gives a Cluster that is to start from a backup the version and ranges of that backup.
func (v *Validator) withBackupSettings(ctx context.Context, c *v1.Cluster) (*v1.Cluster, error) {
	if c.Spec.RestoreFrom == "" || c.Status.Accepted != nil {
		return c, nil
	}
	b, err := v.Backups.Find(ctx, c.Namespace, c.Spec.RestoreFrom)
	if err != nil {
		return nil, fmt.Errorf("spec.restoreFrom: %w", err)
	}
	if b.Status.ClusterSpec == nil {
		return nil, fmt.Errorf("spec.restoreFrom: backup %s is not of a cluster", b.Name)
	}
	c = c.DeepCopy()
	saved, wanted := b.Status.ClusterSpec.Network, &c.Spec.Network
	if cmp.Or(wanted.PodRange, saved.PodRange) != saved.PodRange || cmp.Or(wanted.ServiceRange, saved.ServiceRange) != saved.ServiceRange {
		return nil, fmt.Errorf("spec.network: the objects of backup %s have addresses from %s and %s; give those ranges, or none",
			b.Name, saved.PodRange, saved.ServiceRange)
	}
	wanted.PodRange, wanted.ServiceRange = saved.PodRange, saved.ServiceRange
	c.Status.Version = b.Status.Version
	return c, nil
}

func (v *Validator) checkCredentials(ctx context.Context, c *v1.Cluster) error {
	check := func(path *field.Path, secret, host string) error {
		if secret == "" {
			return nil
		}
		if _, err := v.Management.Login(ctx, c.Namespace, secret, host); err != nil {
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
