package projects

import (
	"cmp"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// createRobot creates a token for CI, which replaces any token of the same name.
func (h *handlers) createRobot(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	var req userapi.RobotRequest
	if err := httpapi.Read(w, r, &req); err != nil {
		return err
	}
	name := r.PathValue("name")
	ttl := cmp.Or(req.TTL, userapi.DefaultRobotTTL)
	if len(validation.IsDNS1123Label(name)) > 0 {
		return httpapi.Errorf(http.StatusBadRequest, "a token's name has 1 to 63 lower-case letters, digits and dashes")
	}
	if req.Role == users.Admin {
		return httpapi.Errorf(http.StatusBadRequest, "a token cannot be an admin, who could create others that outlive it; choose viewer or member")
	}
	if err := httpapi.CheckLifetimes(ttl); err != nil {
		return err
	}
	user := users.Robot(p.Name, name)
	if err := h.bindRole(r, p, userapi.Member{User: user, Role: req.Role}); err != nil {
		return err
	}
	if _, err := h.Logins.Revoke(r.Context(), func(l signin.Login) bool { return l.User == user }); err != nil {
		return err
	}
	login := signin.Login{Kind: signin.Robot, User: user, Project: p.Name, Expires: time.Now().Add(ttl)}
	t, err := h.Logins.Issue(r.Context(), login)
	if err != nil {
		return err
	}
	return httpapi.Reply(w, httpapi.DescribeToken(t))
}
