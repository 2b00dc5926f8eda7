package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
)

// pruneLogins removes the records of expired tokens, which let nobody in, and the roles of those for CI.
func pruneLogins(logins *signin.Logins, projects *project.Reconciler) manager.RunnableFunc {
	return func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			expired, err := logins.Expired(ctx, time.Now())
			for _, login := range expired {
				var failure error
				if login.Kind == signin.Robot {
					_, failure = projects.Revoke(ctx, login.Project, login.User)
				}
				if failure == nil {
					failure = logins.Use(ctx, login)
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
}
