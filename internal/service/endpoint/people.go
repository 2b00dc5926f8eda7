package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// forPeople admits those who decide who is who. No project's admin does: a name counts in every project.
func (s *Server) forPeople(verb, resource string, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.allow(r, right{verb: verb, resource: resource, name: r.PathValue("user")}); err != nil {
			return err
		}
		return next(w, r)
	}
}

func checkLives(lives ...time.Duration) error {
	for _, life := range lives {
		if life < time.Second || life > userapi.MaxSignInTTL {
			return refuse(http.StatusBadRequest, "--ttl and --lasts must be from a second to %d days", userapi.MaxSignInTTL/(24*time.Hour))
		}
	}
	return nil
}

func (s *Server) invite(w http.ResponseWriter, r *http.Request) error {
	var req userapi.InvitationRequest
	if err := read(w, r, &req); err != nil {
		return err
	}
	login := signin.Login{Kind: signin.Invitation, User: r.PathValue("user"), Lasts: cmp.Or(req.Lasts, userapi.DefaultSignInTTL)}
	if err := users.CheckName(login.User); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	ttl := cmp.Or(req.TTL, userapi.DefaultInvitationTTL)
	if err := checkLives(ttl, login.Lasts); err != nil {
		return err
	}
	return s.issue(w, r, login, ttl)
}

// createRobot replaces any token of the same name.
func (s *Server) createRobot(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	var req userapi.RobotRequest
	if err := read(w, r, &req); err != nil {
		return err
	}
	name, ttl := r.PathValue("name"), cmp.Or(req.TTL, userapi.DefaultRobotTTL)
	if len(validation.IsDNS1123Label(name)) > 0 {
		return refuse(http.StatusBadRequest, "a token's name has 1 to 63 lower-case letters, digits and dashes")
	}
	if req.Role == users.Admin {
		return refuse(http.StatusBadRequest, "a token cannot be an admin, who could make others that outlive it; choose viewer or member")
	}
	if err := checkLives(ttl); err != nil {
		return err
	}
	user := users.Robot(p.Name, name)
	if err := s.bind(r, p, userapi.Member{User: user, Role: req.Role}); err != nil {
		return err
	}
	if _, err := s.Logins.End(r.Context(), func(l signin.Login) bool { return l.User == user }); err != nil {
		return err
	}
	return s.issue(w, r, signin.Login{Kind: signin.Robot, User: user, Project: p.Name}, ttl)
}

func (s *Server) issue(w http.ResponseWriter, r *http.Request, login signin.Login, ttl time.Duration) error {
	login.Expires = time.Now().Add(ttl)
	t, err := s.Logins.Issue(r.Context(), login)
	if err != nil {
		return err
	}
	return reply(w, userapi.TokenInfo{ID: t.ID, Expires: t.Expires, Token: t.Reveal(), Warnings: unreachable(t)})
}

// unreachable warns of a token that works only on the service's host.
func unreachable(t jointoken.Token) []string {
	if host, _, _ := net.SplitHostPort(t.FrontDoor); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil
	}
	return []string{"this token leads to " + t.FrontDoor + ", which no other machine can reach; " +
		"open the front door with: sudo wetdock up --listen 0.0.0.0:7443 --advertise HOST:7443"}
}

func (s *Server) signOutUser(w http.ResponseWriter, r *http.Request) error {
	ended, err := s.Logins.End(r.Context(), func(l signin.Login) bool { return l.User == r.PathValue("user") })
	if err != nil {
		return err
	}
	inBrowsers, err := s.Console.SignOut(r.Context(), r.PathValue("user"))
	if err != nil {
		return err
	}
	return reply(w, len(ended)+inBrowsers)
}

func (s *Server) setProvider(w http.ResponseWriter, r *http.Request) error {
	var p userapi.Provider
	if err := read(w, r, &p); err != nil {
		return err
	}
	p, err := s.OIDC.Set(r.Context(), p)
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return s.replyProvider(w, p)
}

func (s *Server) provider(w http.ResponseWriter, r *http.Request) error {
	p, err := s.OIDC.Settings(r.Context())
	if errors.Is(err, signin.ErrNoProvider) {
		return refuse(http.StatusNotFound, "the service has no OpenID Connect provider; name one with wetdock oidc set")
	} else if err != nil {
		return err
	}
	return s.replyProvider(w, p)
}

func (s *Server) removeProvider(_ http.ResponseWriter, r *http.Request) error {
	return s.OIDC.Remove(r.Context())
}

func (s *Server) replyProvider(w http.ResponseWriter, p userapi.Provider) error {
	p.ClientSecret = ""
	return reply(w, userapi.ProviderInfo{Provider: p, Login: s.loginCommand()})
}

// loginCommand signs someone in through the provider. It has a token's address and pin, and no secret.
func (s *Server) loginCommand() string {
	t := s.NewToken(time.Time{})
	return fmt.Sprintf("wetdock login https://%s --pin %v", t.FrontDoor, t.CA)
}
