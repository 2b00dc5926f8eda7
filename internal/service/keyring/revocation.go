package keyring

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/auth/session"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// A Revocation is where wetdock rotate writes the operator's certificate, to request a replacement of its CA.
// Only root on the host, or an administrator of the host cluster, can write there. The holder of a leaked certificate cannot.
type Revocation interface {
	// Certificate returns "" if no rotation is requested.
	Certificate(context.Context) (string, error)
	// clear removes the request, which signals to wetdock rotate that the rotation is complete.
	clear(context.Context) error
}

// RevocationFile is the Revocation of a single host.
type RevocationFile struct{ Home home.Home }

// Certificate implements Revocation.
func (r RevocationFile) Certificate(context.Context) (string, error) {
	text, err := os.ReadFile(r.Home.Revocation())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}

func (r RevocationFile) clear(context.Context) error { return os.Remove(r.Home.Revocation()) }

// RevocationAnnotation is the Revocation of an installation.
type RevocationAnnotation struct{ Client client.Client }

func operatorSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: installation.Namespace, Name: installation.OperatorSecret}}
}

// Certificate implements Revocation.
func (r RevocationAnnotation) Certificate(ctx context.Context) (string, error) {
	secret := operatorSecret()
	err := r.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	return secret.Annotations[installation.RevokeAnnotation], client.IgnoreNotFound(err)
}

func (r RevocationAnnotation) clear(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, installation.RevokeAnnotation)
	return r.Client.Patch(ctx, operatorSecret(), client.RawPatch(types.MergePatchType, patch))
}

// Revoke replaces the management API's CA if it has signed the certificate, so a repeat changes nothing. Renew must follow.
// The old CA signs the new one, so that users' saved configurations keep trusting the API server.
func (k *Keyring) Revoke(certificate, serviceID string, now time.Time) (changed bool, err error) {
	if !pki.SignedByFirst(certificate, k.Management.CA.Bundle()) {
		return false, nil
	}
	next, err := k.Management.CA.Successor("wetdock management "+serviceID+" "+randomid.New(), now)
	if err != nil {
		return false, fmt.Errorf("replace the management API's CA: %w", err)
	}
	k.Management.CA = pki.Authority{next}
	slog.Info("replacing the management API's CA; every earlier operator's kubeconfig is revoked")
	return true, nil
}

// WatchRevocation returns a task that restarts the service when a rotation is requested, and completes that rotation after the restart.
func WatchRevocation(request Revocation, userCA string, sessions *session.Store) func(context.Context) error {
	check := func(ctx context.Context) error {
		certificate, err := request.Certificate(ctx)
		if err != nil || certificate == "" {
			return err
		}
		if pki.SignedByFirst(certificate, userCA) {
			return lifecycle.ErrRestart
		}
		// The revoked certificate may have opened a session in the console.
		if _, err := sessions.RevokeUser(ctx, userapi.OperatorUser); err != nil {
			return err
		}
		return request.clear(ctx)
	}
	return func(ctx context.Context) error {
		for pause.For(ctx, time.Second/2) {
			if err := check(ctx); errors.Is(err, lifecycle.ErrRestart) {
				return err
			} else if err != nil && ctx.Err() == nil {
				slog.Warn("cannot complete the rotation of the management API's CA yet", "error", err)
			}
		}
		return nil
	}
}
