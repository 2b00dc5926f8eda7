package endpoint

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxTokens bounds one cluster's live tokens.
const maxTokens = 1000

var architectures = []string{"amd64", "arm64"}

func (s *Server) createToken(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	var req userapi.TokenRequest
	if err := read(w, r, &req); err != nil {
		return err
	}
	ttl := cmp.Or(req.TTL, userapi.DefaultTokenTTL)
	if ttl < 0 || ttl > userapi.MaxTokenTTL {
		return refuse(http.StatusBadRequest, "a token can live for up to %v; choose another --ttl", userapi.MaxTokenTTL)
	}
	if live, err := s.Records.Grants(r.Context(), c.Status.ID); err != nil {
		return err
	} else if len(live) >= maxTokens {
		return refuse(http.StatusTooManyRequests, "cluster %s has %d live tokens, which is the limit; one token admits many machines", c.Name, maxTokens)
	}
	t := s.NewToken(time.Now().Add(ttl))
	info := userapi.TokenInfo{ID: t.ID, Expires: t.Expires, Token: t.Reveal(), Warnings: unreachable(t)}
	if req.CloudInit {
		wetdocks := map[string]binaries.File{}
		for _, arch := range architectures {
			if f, err := s.Supply.Wetdock(arch); err != nil {
				info.Warnings = append(info.Warnings, "this will not work on "+arch+": "+err.Error())
			} else {
				wetdocks[arch] = f
			}
		}
		var err error
		if info.CloudInit, err = cloudInit(t, s.ServiceCA.Bundle(), wetdocks); err != nil {
			return err
		}
	}
	if err := s.Records.SaveToken(r.Context(), t, c.Status.ID, ""); err != nil {
		return err
	}
	return reply(w, info)
}

func (s *Server) listTokens(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	grants, err := s.Records.Grants(r.Context(), c.Status.ID)
	if err != nil {
		return err
	}
	list := userapi.TokenList{Items: []userapi.TokenInfo{}}
	for _, g := range grants {
		if g.MachineID == "" && time.Now().Before(g.Expires) {
			list.Items = append(list.Items, userapi.TokenInfo{ID: g.TokenID, Expires: g.Expires})
		}
	}
	slices.SortFunc(list.Items, func(a, b userapi.TokenInfo) int { return a.Expires.Compare(b.Expires) })
	return reply(w, list)
}

func (s *Server) revokeToken(_ http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	count, err := s.Records.Revoke(r.Context(), c.Status.ID, func(g management.Grant) bool { return g.TokenID == r.PathValue("id") })
	if err == nil && count == 0 {
		return refuse(http.StatusNotFound, "cluster %s has no such token; see wetdock node token %[1]s --list", c.Name)
	}
	return err
}
