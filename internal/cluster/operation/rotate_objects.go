package operation

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcdobjects"
)

// rotationWorkTimeout bounds what one reconciliation of a rotation does in a cluster. The next reconciliation continues the work.
const rotationWorkTimeout = 30 * time.Second

var (
	announceStep     = crashpoint.Declare("rotate", "announce")
	reissueStep      = crashpoint.Declare("rotate", "token")
	rewriteStep      = crashpoint.Declare("rotate", "rewrite")
	purgeHistoryStep = crashpoint.Declare("rotate", "forget")
)

// announceCAs publishes the CAs that aggregated API servers trust. An API server adds its CAs to this list, but never removes one.
func (r *run) announceCAs(ctx context.Context, _ *v1.Operation) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, rotationWorkTimeout)
	defer cancel()
	var list corev1.ConfigMap
	key := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"}
	if err := r.plane.Client.APIReader.Get(ctx, key, &list); err != nil {
		return "", err
	}
	const clients, proxies = "client-ca-file", "requestheader-client-ca-file"
	if list.Data[clients] == r.plane.Keys.CA.Bundle() && list.Data[proxies] == r.plane.Keys.FrontProxyCA.Bundle() {
		return "", nil
	}
	if list.Data != nil {
		list.Data[clients], list.Data[proxies] = r.plane.Keys.CA.Bundle(), r.plane.Keys.FrontProxyCA.Bundle()
	}
	return "publishing the CAs to aggregated API servers", announceStep.Run(func() error { return r.plane.Client.Update(ctx, &list) })
}

// reissueTokens empties each token Secret that an old key has signed, which makes the controllers issue a new token.
func (r *run) reissueTokens(ctx context.Context, _ *v1.Operation) (awaited string, err error) {
	ctx, cancel := context.WithTimeout(ctx, rotationWorkTimeout)
	defer cancel()
	var secrets corev1.SecretList
	tokensOnly := client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)}
	if err := r.plane.Client.APIReader.List(ctx, &secrets, tokensOnly); err != nil {
		return "", err
	}
	for i := range secrets.Items {
		s := &secrets.Items[i]
		token := string(s.Data[corev1.ServiceAccountTokenKey])
		old := slices.ContainsFunc(r.plane.Keys.ServiceAccount[1:], func(key plane.SigningKey) bool { return signedBy(token, key) })
		if s.DeletionTimestamp != nil || (s.Immutable != nil && *s.Immutable) || (token != "" && !old) {
			continue
		}
		awaited = fmt.Sprintf("waiting for a new token in the Secret %s/%s", s.Namespace, s.Name)
		if old {
			delete(s.Data, corev1.ServiceAccountTokenKey)
			if err := reissueStep.Run(func() error { return client.IgnoreNotFound(r.plane.Client.Update(ctx, s)) }); err != nil {
				return "", fmt.Errorf("renew the token in the Secret %s/%s: %w", s.Namespace, s.Name, err)
			}
		}
	}
	return awaited, nil
}

// signedBy reports whether a token's key ID is the digest of the key, which is how Kubernetes derives it.
func signedBy(token string, key plane.SigningKey) bool {
	encoded, _, _ := strings.Cut(token, ".")
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	var header struct{ Kid string }
	block, _ := pem.Decode([]byte(key.Public))
	if err != nil || json.Unmarshal(text, &header) != nil || block == nil {
		return false
	}
	sum := sha256.Sum256(block.Bytes)
	return header.Kid == base64.RawURLEncoding.EncodeToString(sum[:])
}

// rewriteSecrets re-encrypts the Secrets, and purges the earlier revisions, so that nothing in etcd is left under an old key.
func (r *run) rewriteSecrets(ctx context.Context, _ *v1.Operation) (string, error) {
	store := r.Planes.Runner.Etcd(r.cluster.Status.ID)
	shortCtx, cancel := context.WithTimeout(ctx, rotationWorkTimeout)
	defer cancel()
	var done bool
	err := rewriteStep.Run(func() (err error) {
		done, err = etcdobjects.Reencrypt(shortCtx, store, r.plane.Keys.Encryption)
		return err
	})
	if err != nil && shortCtx.Err() == nil {
		return "", err
	}
	if !done {
		return "rewriting the Secrets", nil
	}
	ctx, cancel = context.WithTimeout(ctx, rotationStepTimeout)
	defer cancel()
	return "", purgeHistoryStep.Run(func() error {
		members := r.Planes.Runner.EtcdMembers(ctx, r.cluster.Status.ID)
		if len(members) < r.plane.Report.Members {
			return fmt.Errorf("only %d of %d members answer", len(members), r.plane.Report.Members)
		}
		for _, member := range members {
			if err := member.Etcd.PurgeHistory(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
