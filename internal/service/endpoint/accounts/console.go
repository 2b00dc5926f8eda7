package accounts

import (
	"context"
	"net/http"

	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// NewLinkFunc creates a link that signs a user in to the console.
type NewLinkFunc func(context.Context, users.User) (userapi.ConsoleLink, error)

// ConsoleRoutes returns the route that creates console links, which any authenticated user but a token for CI may call.
// It is separate from New because the console is built from the other routes.
func ConsoleRoutes(guard *httpapi.Guard, newLink NewLinkFunc) httpapi.Routes {
	return httpapi.Routes{
		userapi.RouteConsoleLink: func(w http.ResponseWriter, r *http.Request) error { return consoleLink(w, r, guard, newLink) },
	}
}

func consoleLink(w http.ResponseWriter, r *http.Request, guard *httpapi.Guard, newLink NewLinkFunc) error {
	user, err := guard.User(r)
	if err != nil {
		return err
	}
	entry := httpapi.AuditEntry(r)
	entry.User, entry.Verb, entry.Resource = user.Name, "create", "consolelinks"
	if users.IsRobot(user.Name) { // The session would outlive the token.
		return httpapi.Errorf(http.StatusForbidden, "the console is for people, and this is a token for CI; sign in with wetdock login")
	}
	link, err := newLink(r.Context(), user)
	if err != nil {
		return err
	}
	return httpapi.Reply(w, link)
}
