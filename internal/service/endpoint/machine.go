package endpoint

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// The limits on what a machine may say of itself.
const (
	maxEndpoints = 16
	maxReport    = 128 << 10
)

var admitStep = crashpoint.Declare("machine", "admit")

func (s *Server) identityLeaf(m *v1.Machine) pki.Leaf {
	return pki.Leaf{Subject: wire.Identity{ClusterID: m.Spec.ClusterID, MachineID: m.Spec.ID}.Subject(), Life: s.CertificateLife}
}

// certificates takes names and addresses from the record alone, so no machine can get another's.
func (s *Server) certificates(w http.ResponseWriter, r *http.Request, who caller) error {
	var public, signed agentapi.Credentials
	if err := read(w, r, &public); err != nil {
		return err
	}
	keys, err := s.Records.Keys(r.Context(), who.cluster.Status.ID)
	if err != nil {
		return err
	}
	m := who.machine.Spec
	user, own := "system:node:"+m.NodeName, wire.MachineGroup+m.ID
	sign := func(into *string, issuer pki.Authority, leaf pki.Leaf, key string) (err error) {
		*into, err = issuer.Sign(leaf, key, time.Now())
		return err
	}
	if public.Machine != "" {
		err = sign(&signed.Machine, s.ServiceCA, s.identityLeaf(who.machine), public.Machine)
	}
	err = errors.Join(err,
		sign(&signed.KubeletClient, keys.CA, pki.Client(user, "system:nodes", own).For(s.CertificateLife), public.KubeletClient),
		// The address alone: a machine chooses its name, and could choose the API server's.
		// To a client that dials an address, a kubelet shows the certificate that it started with, for as long as it runs.
		sign(&signed.KubeletServer, keys.CA, pki.Server(user, m.Address).For(pki.LongLife), public.KubeletServer),
		sign(&signed.KubeProxy, keys.CA, pki.Client("system:kube-proxy", own).For(s.CertificateLife), public.KubeProxy))
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return reply(w, signed)
}

func (s *Server) report(w http.ResponseWriter, r *http.Request, who caller) error {
	var report agentapi.Report
	r.Body = http.MaxBytesReader(w, r.Body, maxReport)
	if err := read(w, r, &report); err != nil {
		return err
	}
	agent := v1.AgentReport{
		Version: report.Version, Generation: report.Generation, Paths: report.Paths,
		Images: report.Images, ImageErrors: report.ImageErrors, ImageSerial: report.ImageSerial, Problem: strings.Join(strings.Fields(report.Problem), " "),
		Trust: report.Trust, Rotation: report.Rotation, Volumes: volume.ValidNames(report.Volumes),
	}
	for _, endpoint := range report.Endpoints[:min(len(report.Endpoints), maxEndpoints)] {
		agent.Endpoints = append(agent.Endpoints, endpoint.String())
	}
	return s.setStatus(r, who.machine, map[string]any{"agent": agent})
}

// admit notes that a machine has used an identity, which shows that it has stored it.
func (s *Server) admit(r *http.Request, m *v1.Machine) error {
	cert := verified(r, s.ServiceCA.Bundle())
	fields := map[string]any{"identity": v1.Validity{IssuedAt: metav1.NewTime(pki.IssuedAt(cert)), ExpiresAt: metav1.NewTime(cert.NotAfter)}}
	if m.Status.AdmittedAt == nil {
		fields["admittedAt"] = metav1.Now()
	} else if used := m.Status.Identity; used != nil && used.ExpiresAt.Time.Equal(cert.NotAfter) {
		return nil
	}
	return admitStep.Run(func() error { return s.setStatus(r, m, fields) })
}

// setStatus replaces these fields of this very machine, whatever else has changed.
func (s *Server) setStatus(r *http.Request, m *v1.Machine, fields map[string]any) error {
	changes := []map[string]any{{"op": "test", "path": "/spec/id", "value": m.Spec.ID}}
	for field, value := range fields {
		changes = append(changes, map[string]any{"op": "add", "path": "/status/" + field, "value": value})
	}
	patch, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	return s.Records.Status().Patch(r.Context(), m, client.RawPatch(types.JSONPatchType, patch))
}

func readiness(w http.ResponseWriter, _ *http.Request, who caller) error {
	ready := condition.Of(who.machine.Status.Conditions, v1.ConditionReady)
	return reply(w, agentapi.Readiness{Ready: ready.Done, Message: ready.Message})
}

func (s *Server) leave(_ http.ResponseWriter, r *http.Request, who caller) error {
	return s.Records.DeleteMachine(r.Context(), who.machine, r.URL.Query().Has("force"))
}
