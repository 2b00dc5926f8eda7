package client

import (
	"context"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/wire/clusterfile"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ApplySecret applies a Secret from the file of wetdock up -f. Keys that others have set stay.
func (c *Client) ApplySecret(ctx context.Context, want *corev1.Secret) error {
	return c.applySecret(ctx, c.api, nil, want)
}

// DryRunApplySecret fails where ApplySecret would, and changes nothing.
func (c *Client) DryRunApplySecret(ctx context.Context, want *corev1.Secret) error {
	return c.applySecret(ctx, kube.NewDryRunClient(c.api), url.Values{"dry-run": {"true"}}, want)
}

func (c *Client) applySecret(ctx context.Context, api kube.Client, query url.Values, want *corev1.Secret) error {
	return c.call(ctx, func(ctx context.Context) error {
		config := secretConfiguration(want).WithNamespace(c.Project)
		err := clusterfile.ClaimSecret(ctx, api, api, c.key(want.Name))
		if err == nil {
			err = api.Apply(ctx, config, kube.FieldOwner(userapi.FileManager), kube.ForceOwnership)
		}
		if !apierrors.IsForbidden(err) {
			return err
		}
		// A member may not read or patch a Secret, so the service applies it for them.
		answer, err := c.open(ctx, userapi.RouteApplySecret, query, config, c.Project, want.Name)
		if err != nil {
			return err
		}
		return answer.Close()
	})
}

// secretConfiguration moves stringData into data, since the API server tracks who manages a key only there.
func secretConfiguration(s *corev1.Secret) *corev1ac.SecretApplyConfiguration {
	config := corev1ac.Secret(s.Name, s.Namespace).WithLabels(s.Labels).WithAnnotations(s.Annotations).WithData(s.Data)
	for key, text := range s.StringData {
		config.WithData(map[string][]byte{key: []byte(text)})
	}
	config.Immutable = s.Immutable
	if s.Type != "" {
		config.WithType(s.Type)
	}
	return config
}
