package agents

import (
	"encoding/json"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// These limit what a machine may report about itself.
const (
	maxEndpoints  = 16
	maxReportSize = 128 << 10
)

var admitStep = crashpoint.Declare("machine", "admit")

func (h *handlers) report(w http.ResponseWriter, r *http.Request, who caller) error {
	var report agentapi.Report
	r.Body = http.MaxBytesReader(w, r.Body, maxReportSize)
	if err := httpapi.Read(w, r, &report); err != nil {
		return err
	}
	agent := v1.AgentReport{
		FailingProgram: strings.Join(strings.Fields(report.FailingProgram), " "), ImageRetries: report.ImageRetries,
		Version: report.Version, Generation: report.Generation, Paths: report.Paths,
		Images: report.Images, ImageErrors: report.ImageErrors, ImageSerial: report.ImageSerial,
		Problem: strings.Join(strings.Fields(report.Problem), " "),
		Trust:   report.Trust, Rotation: report.Rotation, Volumes: volume.ValidNames(report.Volumes),
	}
	for _, endpoint := range report.Endpoints[:min(len(report.Endpoints), maxEndpoints)] {
		agent.Endpoints = append(agent.Endpoints, endpoint.String())
	}
	return h.patchStatus(r, who.machine, map[string]any{"agent": agent})
}

// recordIdentityUse records that a machine has used a certificate, which shows that the machine has stored it.
func (h *handlers) recordIdentityUse(r *http.Request, m *v1.Machine) error {
	cert := httpapi.VerifiedCertificate(r, h.ServiceCA.Bundle())
	fields := map[string]any{"identity": v1.Validity{IssuedAt: metav1.NewTime(pki.IssuedAt(cert)), ExpiresAt: metav1.NewTime(cert.NotAfter)}}
	if m.Status.AdmittedAt == nil {
		fields["admittedAt"] = metav1.Now()
	} else if used := m.Status.Identity; used != nil && used.ExpiresAt.Time.Equal(cert.NotAfter) {
		return nil
	}
	return admitStep.Run(func() error { return h.patchStatus(r, m, fields) })
}

// patchStatus replaces these status fields, whatever else has changed. It fails if another machine has taken the object's name.
func (h *handlers) patchStatus(r *http.Request, m *v1.Machine, fields map[string]any) error {
	changes := []map[string]any{{"op": "test", "path": "/spec/id", "value": m.Spec.ID}}
	for field, value := range fields {
		changes = append(changes, map[string]any{"op": "add", "path": "/status/" + field, "value": value})
	}
	patch, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	return h.Management.Status().Patch(r.Context(), m, client.RawPatch(types.JSONPatchType, patch))
}

func readiness(w http.ResponseWriter, _ *http.Request, who caller) error {
	ready := condition.Of(who.machine.Status.Conditions, v1.ConditionReady)
	return httpapi.Reply(w, agentapi.Readiness{Ready: ready.Done, Message: ready.Message})
}
