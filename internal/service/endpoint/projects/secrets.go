package projects

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/clusterfile"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// applySecret merges with the service's permissions, and writes the result only if the caller
// could have written all of it. The caller never sees the result.
func (h *handlers) applySecret(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	name := r.PathValue("secret")
	dryRun := r.URL.Query().Get("dry-run") == "true"
	entry := httpapi.AuditEntry(r)
	entry.Verb, entry.Resource, entry.Name = "patch", "secrets", name
	if dryRun {
		entry.Detail = "dry run"
	}
	config := corev1ac.Secret(name, p.Name)
	if err := httpapi.Read(w, r, config); err != nil {
		return err
	}
	config.WithName(name).WithNamespace(p.Name)
	// The API's reply to a merge reveals a little about the Secret, so the policy on names is checked first.
	err := h.Guard.DryRunAsCaller(r, func(ctx context.Context, api client.Client) error {
		return api.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: name}})
	})
	if err != nil && !apierrors.IsAlreadyExists(err) && !strings.Contains(err.Error(), "exceeded quota") {
		return httpapi.FromAPIError(err)
	}
	var writer client.Client = h.Management
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	if err := clusterfile.ClaimSecret(r.Context(), h.Management.APIReader, writer, client.ObjectKey{Namespace: p.Name, Name: name}); err != nil {
		return httpapi.FromAPIError(err)
	}
	apply := func(version string, options ...client.PatchOption) (*corev1.Secret, error) {
		patch, err := json.Marshal(config.WithResourceVersion(version))
		if err != nil {
			return nil, err
		}
		merged := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: name}}
		options = append(options, client.FieldOwner(userapi.FileManager), client.ForceOwnership)
		return merged, h.Management.Patch(r.Context(), merged, client.RawPatch(types.ApplyPatchType, patch), options...)
	}
	return httpapi.FromAPIError(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		merged, err := apply("", client.DryRunAll)
		if err != nil {
			return err
		}
		version := merged.ResourceVersion // It is empty unless the Secret exists.
		err = h.Guard.DryRunAsCaller(r, func(ctx context.Context, api client.Client) error {
			if version == "" {
				return api.Create(ctx, merged)
			}
			return api.Update(ctx, merged)
		})
		if err == nil && !dryRun {
			_, err = apply(version)
		}
		return err
	}))
}
