package etcdquota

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

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	quotaPolicyName        = "wetdock-etcd-full"
	quotaPolicyDescription = "Refuses new objects while the cluster's etcd is over its quota. " +
		"Objects can still be deleted, and this policy is removed automatically once there is space again."
	// policyDelay bounds each wait for the API server. An API server acts on a changed policy after about a second.
	policyDelay = 5 * time.Second
)

//go:embed policy.yaml
var quotaPolicyText string

// applyQuotaPolicy makes a cluster refuse new objects.
func applyQuotaPolicy(ctx context.Context, c *clusterclient.Client) error {
	ctx, cancel := context.WithTimeout(ctx, policyDelay)
	defer cancel()
	text := strings.NewReplacer("SERVICE_USER", wire.ServiceUser, "POLICY_NAME", quotaPolicyName).Replace(quotaPolicyText)
	for document := range strings.SplitSeq(text, "\n---\n") {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), o); err != nil {
			return err
		}
		o.SetName(quotaPolicyName)
		o.SetLabels(map[string]string{v1.ManagedByLabel: v1.Manager})
		o.SetAnnotations(map[string]string{v1.DescriptionAnnotation: quotaPolicyDescription})
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner(v1.Manager), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

// findQuotaPolicy reports which of the policy's two objects exist.
func findQuotaPolicy(ctx context.Context, c *clusterclient.Client) (policy, binding bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, policyDelay)
	defer cancel()
	key := client.ObjectKey{Name: quotaPolicyName}
	errPolicy := c.APIReader.Get(ctx, key, &admissionv1.ValidatingAdmissionPolicy{})
	errBinding := c.APIReader.Get(ctx, key, &admissionv1.ValidatingAdmissionPolicyBinding{})
	return errPolicy == nil, errBinding == nil, errors.Join(client.IgnoreNotFound(errPolicy), client.IgnoreNotFound(errBinding))
}

func removeQuotaPolicy(ctx context.Context, c *clusterclient.Client) error {
	name := metav1.ObjectMeta{Name: quotaPolicyName}
	err := errors.Join(
		client.IgnoreNotFound(c.Delete(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name})),
		client.IgnoreNotFound(c.Delete(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name})))
	awaitQuotaPolicy(ctx, c, false) // Without this, the cluster would be Ready a moment early.
	return err
}

// awaitQuotaPolicy waits until a dry run shows that the policy is in force, or no longer is. If the cluster's own
// admission control keeps refusing the dry run first, the dry run shows nothing, and it returns true after policyDelay.
func awaitQuotaPolicy(ctx context.Context, c *clusterclient.Client, inForce bool) bool {
	refusedByOthers := false
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, policyDelay, true, func(ctx context.Context) (bool, error) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: quotaPolicyName}}
		refusal, refused := errors.AsType[*apierrors.StatusError](c.Create(ctx, probe, client.DryRunAll))
		byPolicy := refused && strings.Contains(refusal.Error(), "ValidatingAdmissionPolicy '"+quotaPolicyName+"'")
		refusedByOthers = refusedByOthers || refused && !byPolicy && !apierrors.IsTimeout(refusal)
		return byPolicy == inForce, nil
	})
	return err == nil || refusedByOthers
}
