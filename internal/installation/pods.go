package installation

import (
	"crypto/tls"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire"
)

// IsReady reports whether a pod is ready and is not being deleted.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// ServiceOnlyTLS returns a pod's TLS server configuration, which accepts only the service as a client. Checking the CA
// is not enough, since it also signs the certificates of machines and gateways.
func ServiceOnlyTLS(own pki.Pair, serviceCA string) (*tls.Config, error) {
	certificate, err := own.TLS()
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2", "http/1.1"}, Certificates: []tls.Certificate{certificate},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pki.Pool(serviceCA),
		VerifyConnection: func(state tls.ConnectionState) error {
			if id, ok := wire.IdentityOf(state.PeerCertificates[0]); !ok || !id.IsService() {
				return errors.New("only the service may call this pod")
			}
			return nil
		},
	}, err
}
