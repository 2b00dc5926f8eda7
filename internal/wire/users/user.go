// Package users describes the callers of the service, and their roles in projects.
package users

import "context"

// User is a caller as the management API knows them.
type User struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
}

type userKey struct{}

// With returns a context that carries an authenticated user to handlers in this process.
func With(ctx context.Context, user User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// From returns the user that With stored in ctx.
func From(ctx context.Context) (User, bool) {
	user, ok := ctx.Value(userKey{}).(User)
	return user, ok
}
