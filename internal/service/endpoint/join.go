package endpoint

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// offer tells a machine what joining would take, so that it can refuse before anything is recorded.
func (s *Server) offer(w http.ResponseWriter, r *http.Request) error {
	_, c, err := s.bearer(r)
	if err != nil {
		return err
	}
	var req agentapi.JoinRequest
	if err := read(w, r, &req); err != nil {
		return err
	}
	if err := s.admissible(r.Context(), c, req); err != nil {
		return err
	}
	ranges, err := management.RangesOf(c)
	if err != nil {
		return err
	}
	files, err := s.Supply.Node(r.Context(), c.Status.Version, req.Architecture, nil)
	if err != nil {
		return refuse(http.StatusServiceUnavailable, "the service lacks programs for %s: %v", req.Architecture, err)
	}
	return reply(w, agentapi.Offer{ClusterName: c.Name, Now: time.Now(), Ranges: []netip.Prefix{ranges.Nodes, ranges.Pods, ranges.Services}, Files: files})
}

func (s *Server) admissible(ctx context.Context, c *v1.Cluster, req agentapi.JoinRequest) error {
	if len(validation.IsDNS1123Subdomain(req.Name)) > 0 || len(req.Name) > validation.LabelValueMaxLength {
		return refuse(http.StatusBadRequest, "%.80q cannot be a node's name; with --name, give up to 63 lower-case letters, digits, dashes and dots", req.Name)
	}
	if !slices.Contains(architectures, req.Architecture) {
		return refuse(http.StatusBadRequest, "nodes run on %s, not on %.20q", strings.Join(architectures, " and "), req.Architecture)
	}
	machines, err := s.Records.FreshMachines(ctx, c.Status.ID)
	if slices.ContainsFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == req.Name }) {
		return errTaken(c, req.Name)
	}
	return err
}

func errTaken(c *v1.Cluster, name string) error {
	return refuse(http.StatusConflict, "the name %q is taken in cluster %s; choose another with --name, or first run wetdock node remove %[2]s %[1]s", name, c.Name)
}

// join trades a token for an identity.
func (s *Server) join(w http.ResponseWriter, r *http.Request) error {
	grant, c, err := s.bearer(r)
	if err != nil {
		return err
	}
	var req agentapi.JoinRequest
	if err := read(w, r, &req); err != nil {
		return err
	}
	if err := pki.CheckPublicKey(req.PublicKey); err != nil {
		return refuse(http.StatusBadRequest, "the public key: %v", err)
	}
	m, err := s.machineFor(r.Context(), grant, c, req)
	if err != nil {
		return err
	}
	cert, err := s.ServiceCA.Sign(s.identityLeaf(m), req.PublicKey, time.Now())
	if err != nil {
		return err
	}
	return reply(w, agentapi.Admission{Certificate: cert, ServiceCA: s.ServiceCA.Bundle()})
}

func (s *Server) machineFor(ctx context.Context, grant management.Grant, c *v1.Cluster, req agentapi.JoinRequest) (*v1.Machine, error) {
	if grant.MachineID != "" {
		m, err := s.Records.Machine(ctx, wire.Identity{ClusterID: grant.ClusterID, MachineID: grant.MachineID})
		if err == nil && m.Status.AdmittedAt != nil && !m.Status.Reenrolling {
			err = refuse(http.StatusUnauthorized, "the token was for one machine, and is used up")
		}
		return m, err
	}
	if err := s.admissible(ctx, c, req); err != nil {
		return nil, err
	}
	m, err := s.Records.AddMachine(ctx, c, req.Name, v1.MachineJoined, req.Architecture)
	if apierrors.IsAlreadyExists(err) {
		return nil, errTaken(c, req.Name)
	}
	return m, err
}

// program serves the store, which holds only public programs, to machines and holders of tokens.
func (s *Server) program(w http.ResponseWriter, r *http.Request) (err error) {
	if r.Header.Get("Authorization") != "" {
		_, _, err = s.bearer(r)
	} else {
		_, err = s.machine(r)
	}
	if err != nil {
		return err
	}
	path := s.Supply.Store.Path(binaries.File{Name: r.PathValue("name"), SHA256: r.PathValue("sha256")})
	if path == "" {
		return refuse(http.StatusNotFound, "there is no such program")
	}
	http.ServeFile(w, r, path)
	return nil
}
