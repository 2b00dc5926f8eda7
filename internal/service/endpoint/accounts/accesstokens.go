package accounts

import (
	"net/http"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/accesstoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// managementToken issues an access token that holds only a name. The user's roles at the time of each request decide what it may do.
func (h *handlers) managementToken(w http.ResponseWriter, r *http.Request) error {
	login, err := h.Guard.Login(r)
	if err != nil {
		return err
	}
	return h.replyAccessToken(w, h.ServiceID, users.User{Name: login.User})
}

// clusterToken issues an access token with the group that matches the caller's current role.
func (h *handlers) clusterToken(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	httpapi.AuditEntry(r).Verb = "" // Clients ask twice a minute, and the cluster's audit log shows the token's use.
	user, err := h.Guard.User(r)
	if err != nil {
		return err
	}
	if c.Status.Stopped {
		return httpapi.Errorf(http.StatusConflict, "cluster %s is stopped; start it with wetdock cluster start %[1]s", c.Name)
	}
	update := httpapi.Permission{Verb: "update", Resource: "clusters", Subresource: "contents", Name: c.Name}
	writes, err := h.Guard.Allowed(r.Context(), user, c.Namespace, update)
	if err != nil {
		return err
	}
	user.Groups = []string{accesstoken.Viewers}
	if writes {
		user.Groups = []string{accesstoken.Members}
	}
	return h.replyAccessToken(w, c.Status.ID, user)
}

func (h *handlers) replyAccessToken(w http.ResponseWriter, planeID string, user users.User) error {
	ca, err := h.ServiceCA[0].TLS()
	if err != nil {
		return err
	}
	text, err := accesstoken.Issue(ca.PrivateKey, planeID, user, time.Now())
	if err != nil {
		return err
	}
	return httpapi.Reply(w, userapi.AccessToken{Token: text, User: user.Name, Life: accesstoken.TTL})
}
