package validation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/upgrade"
)

// IsFetching reports whether err only means that a download is still in progress.
func IsFetching(err error) bool {
	_, is := errors.AsType[*artifacts.FetchingError](err)
	return is
}

// versionFor returns the version that a cluster runs. It refuses a new one that no upgrade could lead to.
func (v *Validator) versionFor(ctx context.Context, c *v1.Cluster, progress func(string)) (version, notice string, err error) {
	running, wanted := c.Status.Version, c.Spec.Version
	if running == "" {
		return v.firstVersion(ctx, c.Spec, progress)
	}
	unchanged := c.Status.Accepted != nil && wanted == c.Status.Accepted.Version
	if !unchanged && !upgrade.Satisfies(running, wanted) {
		_, err = v.UpgradePath(ctx, running, wanted)
	}
	return running, "", err
}

func (v *Validator) firstVersion(ctx context.Context, spec v1.ClusterSpec, progress func(string)) (version, notice string, err error) {
	if spec.Channel != "" {
		offered, err := v.Artifacts.Offered(ctx)
		if version := upgrade.Resolve(spec.Channel, offered); version != "" || err != nil {
			return version, "", err
		}
	}
	return v.Artifacts.Resolve(ctx, spec.Version, progress) // If no version is available, this says why.
}

// CheckOptions refuses feature gates and admission plugins that a Kubernetes version does not have.
func (v *Validator) CheckOptions(ctx context.Context, spec v1.ClusterSpec, version string) error {
	if len(spec.FeatureGates)+len(spec.AdmissionPlugins.Enable)+len(spec.AdmissionPlugins.Disable) == 0 {
		return nil
	}
	options, err := v.Artifacts.Options(context.WithoutCancel(ctx), version)
	if err != nil {
		return err
	}
	return validateOptions(spec, version, options)
}

// UpgradePath lists the exact versions of an upgrade to want, one for each minor.
func (v *Validator) UpgradePath(ctx context.Context, from, want string) (path []string, _ error) {
	if strings.TrimSpace(want) == "" {
		return nil, Refusal("name a version to upgrade to; wetdock cluster versions lists them")
	}
	if upgrade.Minor(want) > 0 { // Resolve explains what is wrong with any other text.
		if err := upgrade.RefuseDowngrade(from, want); err != nil {
			return nil, Refusal(err.Error())
		}
	}
	if upgrade.Satisfies(from, want) {
		if strings.Count(want, ".") > 1 {
			return []string{from}, nil
		}
		offered, err := v.Artifacts.Offered(ctx)
		offered = slices.DeleteFunc(offered, func(version string) bool { return !upgrade.Satisfies(version, want) })
		return []string{slices.MaxFunc(append(offered, from), upgrade.Compare)}, err
	}
	target, _, err := v.Artifacts.Resolve(ctx, want, func(string) {})
	if err != nil {
		return nil, refuseUnlessFetching(err)
	}
	for _, minor := range upgrade.Between(from, target) {
		exact, _, err := v.Artifacts.Resolve(ctx, minor, func(string) {})
		if err != nil {
			return nil, refuseUnlessFetching(fmt.Errorf("the upgrade to %s must go through %s, since no minor can be skipped: %w", target, minor, err))
		}
		path = append(path, exact)
	}
	return append(path, target), nil
}

func refuseUnlessFetching(err error) error {
	if IsFetching(err) {
		return err
	}
	return Refusal(err.Error())
}
