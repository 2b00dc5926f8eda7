package single

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	upgradeCheckInterval = time.Minute
	upgradeRetryInterval = time.Hour
	// upgradeStepTimeout bounds the backup, and then the start of the new API server.
	upgradeStepTimeout   = 10 * time.Minute
	maxAPIServerFailures = 3
)

// defaultVersion is the version that a new cluster gets, if that is known without asking the network.
func defaultVersion(ctx context.Context, cache binaries.Cache) string {
	for _, version := range slices.Backward(cache.Offered(ctx, nil)) {
		if slices.ContainsFunc(binaries.TestedMinors(), func(minor string) bool { return upgrade.Satisfies(version, minor) }) {
			return version
		}
	}
	return ""
}

// nextVersion returns the next step of an upgrade to target: target itself, or a minor such as "1.33".
// It returns "" unless target is newer.
func nextVersion(current, target string) string {
	if upgrade.Compare(target, current) <= 0 {
		return ""
	}
	return append(upgrade.Between(current, target), target)[0]
}

func (s *single) managementVersion() userapi.ManagementAPI { return *s.version.Load() }

// setManagementVersion saves the settings first, so that a restart runs the same version as ensureBase does from now on.
func (s *single) setManagementVersion(v userapi.ManagementAPI) error {
	set, err := settings.Read(s.home)
	if err != nil {
		return err
	}
	set.Version, set.UpgradingTo = v.Version, v.UpgradingTo
	if err := atomicfile.WriteJSON(s.home.StateFile(), set); err != nil {
		return err
	}
	s.version.Store(&v)
	return nil
}

// abandonUpgrade keeps the version that served before the attempt.
func (s *single) abandonUpgrade(target string, cause error) error {
	current := s.managementVersion().Version
	slog.Error("cannot upgrade the management API, which keeps its version",
		"version", current, "target", target, "retryIn", upgradeRetryInterval, "error", cause)
	return s.setManagementVersion(userapi.ManagementAPI{Version: current, FailedUpgrade: target})
}

// followDefaultVersion upgrades the management API to the default version, one minor at a time.
func (s *single) followDefaultVersion(ctx context.Context, objects *management.Client) error {
	delay := time.Duration(0)
	if s.managementVersion().FailedUpgrade != "" {
		delay = upgradeRetryInterval
	}
	for pause.For(ctx, delay) {
		now := s.managementVersion()
		target := cmp.Or(now.UpgradingTo, nextVersion(now.Version, defaultVersion(ctx, s.artifacts.Cache)))
		if target == "" {
			delay = upgradeCheckInterval
			continue
		}
		delay = 0
		if err := s.upgradeManagement(ctx, objects, target); err != nil && ctx.Err() == nil {
			delay = upgradeRetryInterval
			if err := s.abandonUpgrade(target, err); err != nil {
				slog.Error("cannot save the management API's version", "error", err)
			}
		}
	}
	return nil
}

// upgradeManagement takes one step, or resumes the one that a restart has interrupted.
// The old API server serves until the new one is ready, so a failure loses no write.
func (s *single) upgradeManagement(ctx context.Context, objects *management.Client, target string) error {
	now := s.managementVersion()
	if now.UpgradingTo == "" {
		exact, _, err := s.artifacts.Resolve(ctx, target, nil)
		if err != nil {
			return err
		}
		if _, err := s.artifacts.Plane(ctx, exact, func(line string) { slog.Info(line) }); err != nil {
			return err
		}
		if err := backUpManagement(ctx, objects, exact); err != nil {
			return fmt.Errorf("back up the management data first: %w", err)
		}
		slog.Info("upgrading the management API", "from", now.Version, "to", exact)
		now = userapi.ManagementAPI{Version: now.Version, UpgradingTo: exact}
		if err := s.setManagementVersion(now); err != nil {
			return err
		}
	}
	if err := s.awaitNewAPIServer(ctx); err != nil {
		return err
	}
	slog.Info("upgraded the management API", "version", now.UpgradingTo)
	// The old API server has stopped, so the upgrade can no longer be undone.
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
		return s.setManagementVersion(userapi.ManagementAPI{Version: now.UpgradingTo}) == nil, nil
	})
}

// backUpManagement returns once a new backup of the management data is stored.
func backUpManagement(ctx context.Context, objects *management.Client, target string) error {
	b := &v1.Backup{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: v1.SystemNamespace, GenerateName: v1.ManagementData + "-before-" + strings.ReplaceAll(target, ".", "-") + "-",
		},
		Spec: v1.BackupSpec{Cluster: v1.ManagementData, Reason: v1.BackupUpgrade},
	}
	if err := objects.Create(ctx, b); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, upgradeStepTimeout, false, func(ctx context.Context) (bool, error) {
		if err := objects.APIReader.Get(ctx, client.ObjectKeyFromObject(b), b); err != nil {
			return false, err
		}
		stalled := meta.FindStatusCondition(b.Status.Conditions, v1.ConditionStalled)
		if stalled != nil && stalled.Status == metav1.ConditionTrue {
			return false, errors.New(stalled.Message)
		}
		return schedule.Stored(b), nil
	})
}

// awaitNewAPIServer returns once only the API server of the saved version runs, and is ready.
func (s *single) awaitNewAPIServer(ctx context.Context) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, upgradeStepTimeout, true, func(ctx context.Context) (bool, error) {
		var programs []supervise.Status
		programs, last = s.ensureBase(ctx)
		server := plane.NewestAPIServer(programs)
		if server.Failures >= maxAPIServerFailures {
			return false, errors.New(supervise.DescribeFailure([]supervise.Status{server}))
		}
		if last != nil || !server.Running || plane.Replacing(programs) {
			return false, nil //nolint:nilerr // The next round tries again, and the timeout reports it.
		}
		last = s.probeManagement(ctx)
		return last == nil, nil
	})
	if wait.Interrupted(err) {
		return errors.Join(fmt.Errorf("the new API server was not ready within %v", upgradeStepTimeout), last)
	}
	return err
}
