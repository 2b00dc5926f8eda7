package endpoint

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
	"github.com/wetdock/wetdock/internal/wire/clusterfile"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// applySecret merges with the service's rights, and writes the result only if the caller could have written it whole.
// The caller never sees it.
func (s *Server) applySecret(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	name, dryRun := r.PathValue("secret"), r.URL.Query().Get("dry-run") == "true"
	note := noteOf(r)
	note.Verb, note.Resource, note.Name = "patch", "secrets", name
	if dryRun {
		note.Detail = "dry run"
	}
	config := corev1ac.Secret(name, p.Name)
	if err := read(w, r, config); err != nil {
		return err
	}
	config.WithName(name).WithNamespace(p.Name)
	// What the API says of a merge tells a little of the Secret, so the rule on names comes first.
	err := s.dryRunAsCaller(r, func(ctx context.Context, api client.Client) error {
		return api.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: name}})
	})
	if err != nil && !apierrors.IsAlreadyExists(err) && !strings.Contains(err.Error(), "exceeded quota") {
		return asRefusal(err)
	}
	var writer client.Client = s.Records
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	if err := clusterfile.ClaimSecret(r.Context(), s.Records.Fresh, writer, client.ObjectKey{Namespace: p.Name, Name: name}); err != nil {
		return asRefusal(err)
	}
	apply := func(version string, options ...client.PatchOption) (*corev1.Secret, error) {
		patch, err := json.Marshal(config.WithResourceVersion(version))
		if err != nil {
			return nil, err
		}
		merged := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: name}}
		options = append(options, client.FieldOwner(userapi.FileManager), client.ForceOwnership)
		return merged, s.Records.Patch(r.Context(), merged, client.RawPatch(types.ApplyPatchType, patch), options...)
	}
	return asRefusal(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		merged, err := apply("", client.DryRunAll)
		if err != nil {
			return err
		}
		version := merged.ResourceVersion // Of the Secret that is there, if any.
		err = s.dryRunAsCaller(r, func(ctx context.Context, api client.Client) error {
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
