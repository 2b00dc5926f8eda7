package cluster

import (
	"context"
	_ "embed"
	"errors"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/wetdock/wetdock/internal/guest"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	quotaPolicyName        = "wetdock-etcd-full"
	quotaPolicyDescription = "Refuses new objects while the cluster's etcd is over its quota, which leaves space to delete some. " +
		"It goes by itself once etcd is below the quota again."
	// policyDelay bounds the wait for the API server to act on a changed policy. It takes about a second.
	policyDelay = 5 * time.Second
)

//go:embed etcd_policy.yaml
var quotaPolicyText string

// applyQuotaPolicy makes a cluster refuse new objects.
func applyQuotaPolicy(ctx context.Context, g *guest.Guest) error {
	text := strings.NewReplacer("SERVICE_USER", wire.ServiceUser, "POLICY_NAME", quotaPolicyName).Replace(quotaPolicyText)
	for document := range strings.SplitSeq(text, "\n---\n") {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), o); err != nil {
			return err
		}
		o.SetName(quotaPolicyName)
		o.SetLabels(map[string]string{guest.ManagedByLabel: guest.Manager})
		o.SetAnnotations(map[string]string{guest.DescriptionAnnotation: quotaPolicyDescription})
		if err := g.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner(guest.Manager), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

func hasQuotaPolicy(ctx context.Context, g *guest.Guest) (bool, error) {
	err := g.Fresh.Get(ctx, client.ObjectKey{Name: quotaPolicyName}, &admissionv1.ValidatingAdmissionPolicy{})
	return err == nil, client.IgnoreNotFound(err)
}

// removeQuotaPolicy deletes the policy last, so that hasQuotaPolicy is true until all is gone.
func removeQuotaPolicy(ctx context.Context, g *guest.Guest) error {
	name := metav1.ObjectMeta{Name: quotaPolicyName}
	if err := g.Delete(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name}); client.IgnoreNotFound(err) != nil {
		return err
	}
	err := g.Delete(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name})
	awaitQuotaPolicy(ctx, g, false)
	return client.IgnoreNotFound(err)
}

// awaitQuotaPolicy waits until the policy is in force, or no longer is. It gives up without an error,
// since a webhook of the cluster's own may refuse the dry run first.
func awaitQuotaPolicy(ctx context.Context, g *guest.Guest, inForce bool) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, policyDelay, true, func(ctx context.Context) (bool, error) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: quotaPolicyName}}
		status, failed := errors.AsType[*apierrors.StatusError](g.Create(ctx, probe, client.DryRunAll))
		refused := failed && strings.Contains(status.Error(), "ValidatingAdmissionPolicy '"+quotaPolicyName+"'")
		return refused == inForce, nil
	})
}
