// Package users says who calls the service.
package users

import "context"

// Person is a caller as the management API knows them.
type Person struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
}

type personKey struct{}

// With vouches for who, to handlers in this process.
func With(ctx context.Context, who Person) context.Context {
	return context.WithValue(ctx, personKey{}, who)
}

// From returns the person that With has vouched for.
func From(ctx context.Context) (Person, bool) {
	who, ok := ctx.Value(personKey{}).(Person)
	return who, ok
}
