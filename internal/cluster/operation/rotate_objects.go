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

// rotationWorkTimeout bounds what one reconciliation of a rotation does in a cluster. The next reconciliation goes on with it.
const rotationWorkTimeout = 30 * time.Second

var (
	announceStep = crashpoint.Declare("rotate", "announce")
	reissueStep  = crashpoint.Declare("rotate", "token")
	rewriteStep  = crashpoint.Declare("rotate", "rewrite")
	forgetStep   = crashpoint.Declare("rotate", "forget")
)

// announceCAs tells aggregated API servers whom to trust. An API server adds its CAs to this list, but never takes one out.
func (r *run) announceCAs(ctx context.Context, _ *v1.Operation) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, rotationWorkTimeout)
	defer cancel()
	var list corev1.ConfigMap
	if err := r.plane.Client.APIReader.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"}, &list); err != nil {
		return "", err
	}
	const clients, proxies = "client-ca-file", "requestheader-client-ca-file"
	if list.Data[clients] == r.plane.Keys.CA.Bundle() && list.Data[proxies] == r.plane.Keys.FrontProxyCA.Bundle() {
		return "", nil
	}
	if list.Data != nil {
		list.Data[clients], list.Data[proxies] = r.plane.Keys.CA.Bundle(), r.plane.Keys.FrontProxyCA.Bundle()
	}
	return "telling aggregated API servers", announceStep.Run(func() error { return r.plane.Client.Update(ctx, &list) })
}

// reissueTokens empties each token Secret that an old key has signed, which makes the controllers fill it anew.
func (r *run) reissueTokens(ctx context.Context, _ *v1.Operation) (awaited string, err error) {
	ctx, cancel := context.WithTimeout(ctx, rotationWorkTimeout)
	defer cancel()
	var secrets corev1.SecretList
	if err := r.plane.Client.APIReader.List(ctx, &secrets, client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)}); err != nil {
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

// signedBy reports whether a token names the key as Kubernetes does, by its digest.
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

// rewriteSecrets leaves nothing under an old key in etcd's database, not even an earlier revision.
func (r *run) rewriteSecrets(ctx context.Context, _ *v1.Operation) (string, error) {
	store := r.Planes.Runner.Etcd(r.cluster.Status.ID)
	soon, cancel := context.WithTimeout(ctx, rotationWorkTimeout)
	defer cancel()
	var done bool
	err := rewriteStep.Run(func() (err error) {
		done, err = etcdobjects.Reencrypt(soon, store, r.plane.Keys.Encryption)
		return err
	})
	if err != nil && soon.Err() == nil {
		return "", err
	}
	if !done {
		return "rewriting the Secrets", nil
	}
	ctx, cancel = context.WithTimeout(ctx, rotationStepTimeout)
	defer cancel()
	return "", forgetStep.Run(func() error {
		copies := r.Planes.Runner.EtcdMembers(ctx, r.cluster.Status.ID)
		if len(copies) < r.plane.Report.Members {
			return fmt.Errorf("only %d of %d members answer", len(copies), r.plane.Report.Members)
		}
		for _, each := range copies {
			if err := each.Etcd.PurgeHistory(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
