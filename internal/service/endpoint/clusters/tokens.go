package clusters

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/agents"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxTokens limits one cluster's unexpired join tokens.
const maxTokens = 1000

func (h *handlers) createToken(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	var req userapi.TokenRequest
	if err := httpapi.Read(w, r, &req); err != nil {
		return err
	}
	ttl := cmp.Or(req.TTL, userapi.DefaultTokenTTL)
	if ttl < 0 || ttl > userapi.MaxTokenTTL {
		return httpapi.Errorf(http.StatusBadRequest, "a token can live for up to %v; choose another --ttl", userapi.MaxTokenTTL)
	}
	if live, err := h.Management.Grants(r.Context(), c.Status.ID); err != nil {
		return err
	} else if len(live) >= maxTokens {
		return httpapi.Errorf(http.StatusTooManyRequests, "cluster %s has %d live tokens, which is the limit; one token admits many machines", c.Name, maxTokens)
	}
	t := h.NewToken(time.Now().Add(ttl))
	info := httpapi.DescribeToken(t)
	if req.CloudInit {
		wetdocks := map[string]binaries.File{}
		for _, arch := range agents.Architectures {
			if f, err := h.Artifacts.Wetdock(arch); err != nil {
				info.Warnings = append(info.Warnings, "this will not work on "+arch+": "+err.Error())
			} else {
				wetdocks[arch] = f
			}
		}
		var err error
		info.CloudInit, err = cloudInit(t, h.ServiceCA.Bundle(), wetdocks)
		if err != nil {
			return err
		}
	}
	if err := h.Management.SaveToken(r.Context(), t, c.Status.ID, ""); err != nil {
		return err
	}
	return httpapi.Reply(w, info)
}

func (h *handlers) listTokens(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	grants, err := h.Management.Grants(r.Context(), c.Status.ID)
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
	return httpapi.Reply(w, list)
}

func (h *handlers) revokeToken(_ http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	count, err := h.Management.Revoke(r.Context(), c.Status.ID, func(g management.Grant) bool { return g.TokenID == r.PathValue("id") })
	if err == nil && count == 0 {
		return httpapi.Errorf(http.StatusNotFound, "cluster %s has no such token; see wetdock node token %[1]s --list", c.Name)
	}
	return err
}
