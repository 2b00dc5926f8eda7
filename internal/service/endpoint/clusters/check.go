package clusters

import (
	"context"
	"encoding/json"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// check lets a client learn how the controller would respond to a spec, before the client saves it.
func (h *handlers) check(w http.ResponseWriter, r *http.Request) error {
	var wanted, c v1.Cluster
	if err := httpapi.Read(w, r, &wanted); err != nil {
		return err
	}
	key := client.ObjectKey{Namespace: r.PathValue("project"), Name: wanted.Name}
	if err := client.IgnoreNotFound(h.Management.APIReader.Get(r.Context(), key, &c)); err != nil {
		return err
	}
	var old *v1.Cluster
	if c.UID != "" {
		old = c.DeepCopy()
	}
	c.Namespace, c.Name, c.Spec = key.Namespace, key.Name, wanted.Spec
	if err := h.dryRunSpec(r, old, &c); err != nil {
		return err
	}
	httpapi.AuditEntry(r).Verb = "" // A check changes nothing, so it is not audited.

	events := json.NewEncoder(rpc.Flushing{ResponseWriter: w})
	send := func(e userapi.CheckEvent) { _ = events.Encode(e) } // If the client disconnects, the request's context is canceled.
	result, err := h.Checker.Check(r.Context(), &c, func(line string) { send(userapi.CheckEvent{Progress: line}) })
	if result.Notice != "" {
		result.Warnings = append(result.Warnings, result.Notice)
	}
	for _, warning := range result.Warnings {
		send(userapi.CheckEvent{Warning: warning})
	}
	var lost loss.Volumes
	if err == nil {
		lost, err = h.Checker.Loss(r.Context(), &c)
	}
	if err != nil {
		return events.Encode(userapi.CheckEvent{Error: err.Error()})
	}
	return events.Encode(userapi.CheckEvent{Version: result.Version, Loss: lost.String(), Volumes: lost.Names()})
}

// dryRunSpec returns the error that the management API would return if the caller changed old, which may be nil, into next. Call it
// before doing anything with a caller's spec: the API's validation and isolation rules apply only to what is sent there.
func (h *handlers) dryRunSpec(r *http.Request, old, next *v1.Cluster) error {
	return httpapi.FromAPIError(h.Guard.DryRunAsCaller(r, func(ctx context.Context, api client.Client) error {
		if old == nil {
			return api.Create(ctx, next.DeepCopy())
		}
		return api.Patch(ctx, next.DeepCopy(), client.MergeFrom(old))
	}))
}
