package addons

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/clusterclient"
)

const (
	metricsAPI         = "v1beta1.metrics.k8s.io"
	metricsGracePeriod = 15 * time.Second
)

type key struct{ kind, namespace, name string }

var applyStep = crashpoint.Declare("create", "addon")

// renderCache holds Render's results by state. Every reconciliation of every cluster needs one, and
// the state is nearly always the same.
var renderCache = lru.New(64)

// renderCached returns shared objects, which callers must not modify.
func renderCached(s State) ([]*unstructured.Unstructured, error) {
	s.Nodes = min(s.Nodes, maxDNSReplicas)
	state, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	if objects, ok := renderCache.Get(string(state)); ok {
		return objects.([]*unstructured.Unstructured), nil
	}
	objects, err := Render(s)
	if err == nil {
		renderCache.Add(string(state), objects)
	}
	return objects, err
}

// Sync makes the cluster's objects match the state. It writes nothing if they already match.
func Sync(ctx context.Context, api *clusterclient.Client, s State) error {
	have, err := listManaged(ctx, api)
	if err != nil {
		return err
	}
	if have[key{"Deployment", metav1.NamespaceSystem, "metrics-server"}] != nil {
		s.Settled = true
	}
	metricsPods, err := pods(ctx, api, "metrics-server")
	if err != nil {
		return err
	}
	s.MetricsServing = metricsServing(metricsPods, have[key{"APIService", "", metricsAPI}] != nil, time.Now())
	want, err := renderCached(s)
	if err != nil {
		return err
	}
	var errs []error
	for _, o := range want {
		k := key{o.GetKind(), o.GetNamespace(), o.GetName()}
		if old := have[k]; old == nil || old.Annotations[revisionAnnotation] != o.GetAnnotations()[revisionAnnotation] {
			errs = append(errs, applyStep.Run(func() error { return apply(ctx, api, o.DeepCopy()) }))
		}
		delete(have, k)
	}
	for _, o := range have {
		errs = append(errs, client.IgnoreNotFound(api.Delete(ctx, o, client.PropagationPolicy(metav1.DeletePropagationBackground))))
	}
	return errors.Join(errs...)
}

// metricsServing keeps a registered API through a short unready period. Before Kubernetes 1.35, each kubelet restart causes one.
func metricsServing(pods []corev1.Pod, registered bool, now time.Time) bool {
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		c := readiness(&pod)
		return ready(&pod) || registered && pod.DeletionTimestamp == nil && now.Sub(c.LastTransitionTime.Time) < metricsGracePeriod
	})
}

func apply(ctx context.Context, api *clusterclient.Client, o *unstructured.Unstructured) error {
	if err := api.Apply(ctx, client.ApplyConfigurationFromUnstructured(o),
		client.FieldOwner(v1.Manager), client.ForceOwnership); err != nil {
		return fmt.Errorf("apply %s %s: %w", o.GetKind(), o.GetName(), err)
	}
	return nil
}

// listManaged leaves out objects that only inherited the label, such as a Service's EndpointSlices or a user's copy.
func listManaged(ctx context.Context, api *clusterclient.Client) (map[key]*metav1.PartialObjectMetadata, error) {
	have := map[key]*metav1.PartialObjectMetadata{}
	for _, kind := range clusterclient.ManagedKinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := api.List(ctx, &list); err != nil {
			return nil, err
		}
		for i := range list.Items {
			if o := &list.Items[i]; strings.HasSuffix(o.Annotations[revisionAnnotation], " "+o.Name) {
				o.SetGroupVersionKind(kind.GroupVersionKind)
				have[key{kind.Kind, o.Namespace, o.Name}] = o
			}
		}
	}
	return have, nil
}

// CheckDNSPods returns an error with the pods' own failure message, until a pod with the wanted configuration is ready.
func CheckDNSPods(ctx context.Context, api *clusterclient.Client, dns v1.DNSAddon) error {
	all, err := pods(ctx, api, "kube-dns")
	if err != nil {
		return err
	}
	cause := "its pods are starting"
	for i := range all {
		pod := &all[i]
		if pod.Annotations[corefileAnnotation] != corefile(dns) {
			continue
		}
		if ready(pod) {
			return nil
		}
		if c := failureMessage(pod); c != "" {
			cause = fmt.Sprintf("pod %s/%s: %s", pod.Namespace, pod.Name, c)
			if strings.Contains(c, "Corefile") || strings.HasPrefix(c, "plugin/") {
				cause += "; correct spec.addons.dns.extraConfig or extraServers"
			}
		}
	}
	return errors.New(cause)
}

func pods(ctx context.Context, api *clusterclient.Client, app string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := api.List(ctx, &list, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{"k8s-app": app})
	return list.Items, err
}

func ready(pod *corev1.Pod) bool {
	return readiness(pod).Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
}

func readiness(pod *corev1.Pod) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c
		}
	}
	return corev1.PodCondition{}
}

func failureMessage(pod *corev1.Pod) string {
	for _, c := range pod.Status.ContainerStatuses {
		for _, ended := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
			if ended != nil && ended.Message != "" {
				lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
				return lines[len(lines)-1]
			}
		}
		if c.State.Waiting != nil && c.State.Waiting.Message != "" {
			return c.State.Waiting.Message
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Message
		}
	}
	return ""
}
