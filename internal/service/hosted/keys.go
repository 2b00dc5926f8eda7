package hosted

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	corev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/service/keyring"
)

// renewIdentity renews the certificates that are due, and saves the identity and the operator's client configuration.
func (s *hosted) renewIdentity(ctx context.Context) (err error) {
	id := *s.identity.Load()
	spec := id.ManagementSpec()
	spec.ServiceCA = id.keys.ServiceCA.Bundle()
	id.keys.Management, _, err = id.keys.Management.Renew(spec, id.keys.ServiceCA, time.Now())
	if err != nil {
		return err
	}
	id, err = id.save(ctx, s.direct)
	if err != nil {
		return fmt.Errorf("save the Secret %s: %w", identityKey, err)
	}
	s.identity.Store(&id)
	kubeconfig, err := id.keys.OperatorConfig(id.ID, s.advertise, installation.OperatorSecret)
	if err != nil {
		return err
	}
	secret := corev1.Secret(installation.OperatorSecret, installation.Namespace).WithData(map[string][]byte{v1.KubeconfigKey: kubeconfig}).
		WithAnnotations(map[string]string{
			v1.DescriptionAnnotation: "The operator's client configuration, which wetdock login --management-kubeconfig reads.",
		})
	if err := s.direct.Apply(ctx, secret, client.FieldOwner("wetdock"), client.ForceOwnership); err != nil || s.options.Hosted.InCluster {
		return err
	}
	kubeconfig, err = id.keys.OperatorConfig(id.ID, id.Loopback(), installation.OperatorSecret)
	if err != nil {
		return err
	}
	return keyring.WriteClientConfigs(s.home, kubeconfig)
}

func (s *hosted) keepIdentityCurrent(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := s.renewIdentity(ctx); err != nil && ctx.Err() == nil {
			slog.Error("cannot keep the service's certificates current", "error", err)
		}
	}, 10*time.Second)
	return nil
}

// identityFiles is a backup.Identity.
func (s *hosted) identityFiles(context.Context) (state, keys []byte, err error) {
	return s.identity.Load().files()
}
