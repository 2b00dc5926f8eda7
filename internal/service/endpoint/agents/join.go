package agents

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Architectures are the CPU architectures that nodes can have.
var Architectures = []string{"amd64", "arm64"}

// offer returns what joining would require, so that the machine can decline before any object is created.
func (h *handlers) offer(w http.ResponseWriter, r *http.Request) error {
	_, c, err := h.authenticateToken(r)
	if err != nil {
		return err
	}
	var req agentapi.JoinRequest
	if err := httpapi.Read(w, r, &req); err != nil {
		return err
	}
	if err := h.validateJoin(r.Context(), c, req); err != nil {
		return err
	}
	if err := h.ensureNodeRange(r.Context(), c); err != nil {
		return err
	}
	ranges, err := management.RangesOf(c)
	if err != nil {
		return err
	}
	files, err := h.Artifacts.Node(r.Context(), c.Status.Version, req.Architecture, nil)
	if err != nil {
		return httpapi.Errorf(http.StatusServiceUnavailable, "the service lacks binaries for %s: %v", req.Architecture, err)
	}
	return httpapi.Reply(w, agentapi.Offer{
		ClusterName: c.Name, Now: time.Now(), Ranges: []netip.Prefix{ranges.Nodes, ranges.Pods, ranges.Services}, Files: files,
	})
}

func (h *handlers) validateJoin(ctx context.Context, c *v1.Cluster, req agentapi.JoinRequest) error {
	if len(validation.IsDNS1123Subdomain(req.Name)) > 0 || len(req.Name) > validation.LabelValueMaxLength {
		return httpapi.Errorf(http.StatusBadRequest, "%.80q cannot be a node's name; with --name, give up to 63 lower-case letters, digits, dashes and dots", req.Name)
	}
	if !slices.Contains(Architectures, req.Architecture) {
		return httpapi.Errorf(http.StatusBadRequest, "nodes run on %s, not on %.20q", strings.Join(Architectures, " and "), req.Architecture)
	}
	machines, err := h.Management.UncachedMachines(ctx, c.Status.ID)
	if slices.ContainsFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == req.Name }) {
		return errNameTaken(c, req.Name)
	}
	return err
}

func errNameTaken(c *v1.Cluster, name string) error {
	return httpapi.Errorf(http.StatusConflict, "the name %q is taken in cluster %s; choose another with --name, or first run wetdock node remove %[2]s %[1]s", name, c.Name)
}

// join exchanges a join token for a machine certificate.
func (h *handlers) join(w http.ResponseWriter, r *http.Request) error {
	grant, c, err := h.authenticateToken(r)
	if err != nil {
		return err
	}
	var req agentapi.JoinRequest
	if err := httpapi.Read(w, r, &req); err != nil {
		return err
	}
	if err := pki.CheckPublicKey(req.PublicKey); err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "the public key: %v", err)
	}
	m, err := h.machineFor(r.Context(), grant, c, req)
	if err != nil {
		return err
	}
	cert, err := h.ServiceCA.Sign(h.identityLeaf(m), req.PublicKey, time.Now())
	if err != nil {
		return err
	}
	return httpapi.Reply(w, agentapi.Admission{Certificate: cert, ServiceCA: h.ServiceCA.Bundle()})
}

func (h *handlers) machineFor(ctx context.Context, grant management.Grant, c *v1.Cluster, req agentapi.JoinRequest) (*v1.Machine, error) {
	if grant.MachineID != "" {
		m, err := h.Management.Machine(ctx, wire.Identity{ClusterID: grant.ClusterID, MachineID: grant.MachineID})
		if err == nil && m.Status.AdmittedAt != nil && !m.Status.Reenrolling {
			err = httpapi.Errorf(http.StatusUnauthorized, "the token was for one machine, and is used up")
		}
		return m, err
	}
	if err := h.validateJoin(ctx, c, req); err != nil {
		return nil, err
	}
	if err := h.ensureNodeRange(ctx, c); err != nil {
		return nil, err
	}
	m, err := h.Management.AddMachine(ctx, c, req.Name, v1.MachineJoined, req.Architecture)
	if apierrors.IsAlreadyExists(err) {
		return nil, errNameTaken(c, req.Name)
	}
	return m, err
}

func (h *handlers) ensureNodeRange(ctx context.Context, c *v1.Cluster) error {
	err := h.NodeRanges.Ensure(ctx, c)
	if _, full := errors.AsType[management.NoRoomError](err); full {
		return httpapi.Errorf(http.StatusConflict, "%v", err)
	}
	return err
}
