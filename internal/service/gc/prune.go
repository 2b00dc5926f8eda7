package gc

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/management"
)

// PruneLogins deletes expired tokens, which admit nobody, and the roles of expired CI tokens. It runs until ctx ends.
func PruneLogins(ctx context.Context, logins *signin.Logins, projects *project.Reconciler) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		expired, err := logins.Expired(ctx, time.Now())
		for _, login := range expired {
			var failure error
			if login.Kind == signin.Robot {
				_, failure = projects.Revoke(ctx, login.Project, login.User)
			}
			if failure == nil {
				failure = logins.Consume(ctx, login)
			}
			if !errors.Is(failure, signin.ErrUnknown) {
				err = errors.Join(err, failure)
			}
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot remove expired sign-ins yet", "error", err)
		}
	}, time.Minute)
	return nil
}

// PruneBinaries deletes an earlier wetdock's binaries. It first gives all that ran them time to switch to this one,
// and waits until no join token is left whose cloud-init data may name their digests.
func PruneBinaries(ctx context.Context, objects *management.Client, binaries *artifacts.Manager) error {
	_ = wait.PollUntilContextCancel(ctx, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		if live, err := objects.AnyToken(ctx); err != nil || live {
			return false, nil //nolint:nilerr // The next round asks again.
		}
		err := binaries.Prune()
		if err != nil {
			slog.Warn("cannot remove old binaries yet", "error", err)
		}
		return err == nil, nil
	})
	return nil
}
