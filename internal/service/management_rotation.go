package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/service/endpoint"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// errRestart ends a service that must start again. The management API's CA changes only at a start,
// which also ends every connection that a revoked certificate has opened.
var errRestart = errors.New("restarting to replace the management API's CA")

// logStop says why the service ends.
func logStop(err error) {
	if errors.Is(err, errRestart) {
		slog.Info(err.Error())
	} else {
		slog.Error("stopping", "error", err)
	}
}

// restartIfAsked replaces this process with a new service if err is errRestart, and otherwise returns err.
func restartIfAsked(err error) error {
	if !errors.Is(err, errRestart) {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, os.Environ())
}

// A revocation is where wetdock rotate leaves the operator's certificate, to have its CA replaced.
// Only root on the host, or an administrator of the host cluster, can write there: the leaked certificate cannot.
type revocation interface {
	// certificate is "" if nothing is asked for.
	certificate(context.Context) (string, error)
	// clear tells wetdock rotate that the work is done.
	clear(context.Context) error
}

type revocationFile struct{ home home.Home }

func (r revocationFile) certificate(context.Context) (string, error) {
	text, err := os.ReadFile(r.home.Revocation())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}

func (r revocationFile) clear(context.Context) error { return os.Remove(r.home.Revocation()) }

type revocationAnnotation struct{ api client.Client }

func operatorSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: installation.Namespace, Name: installation.OperatorSecret}}
}

func (r revocationAnnotation) certificate(ctx context.Context) (string, error) {
	secret := operatorSecret()
	err := r.api.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	return secret.Annotations[installation.RevokeAnnotation], client.IgnoreNotFound(err)
}

func (r revocationAnnotation) clear(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, installation.RevokeAnnotation)
	return r.api.Patch(ctx, operatorSecret(), client.RawPatch(types.MergePatchType, patch))
}

// revoke replaces the management API's CA if it has signed the certificate, so a repeat changes nothing. Renew must follow.
// The old CA vouches for the new one, so that people's saved configurations go on trusting the API server.
func (k *keyring) revoke(certificate, serviceID string, now time.Time) (changed bool, err error) {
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

// rotateIfAsked stops the management API before it saves the new CA, so that no crash leaves one running that trusts the old.
func (s *single) rotateIfAsked(ctx context.Context) error {
	certificate, err := revocationFile{s.home}.certificate(ctx)
	if err != nil {
		return err
	}
	if changed, err := s.keys.revoke(certificate, s.ID, time.Now()); err != nil || !changed {
		return err
	}
	if err := s.runner.Stop(ctx, s.ID); err != nil {
		return err
	}
	return atomicfile.WriteJSON(s.home.Keys(), s.keys)
}

// watchRevocation restarts the service when a rotation is asked for, and completes that rotation after the restart.
func watchRevocation(request revocation, server *endpoint.Server) manager.RunnableFunc {
	check := func(ctx context.Context) error {
		certificate, err := request.certificate(ctx)
		if err != nil || certificate == "" {
			return err
		}
		if pki.SignedByFirst(certificate, server.PeopleCA) {
			return errRestart
		}
		// The revoked certificate may have opened a session in the console.
		if _, err := server.Console.SignOut(ctx, userapi.OperatorUser); err != nil {
			return err
		}
		return request.clear(ctx)
	}
	return func(ctx context.Context) error {
		for pause.For(ctx, time.Second/2) {
			if err := check(ctx); errors.Is(err, errRestart) {
				return err
			} else if err != nil && ctx.Err() == nil {
				slog.Warn("cannot complete the rotation of the management API's CA yet", "error", err)
			}
		}
		return nil
	}
}
