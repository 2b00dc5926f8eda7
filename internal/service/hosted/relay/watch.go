//go:build linux

package relay

import (
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/wetdock/wetdock/internal/installation"
)

// watcher is the Directory of a host cluster. While that cluster's API is down, it serves the last known state.
type watcher struct {
	informers                 []cache.SharedIndexInformer
	members, services, leases cache.SharedIndexInformer
}

func newWatcher(host *rest.Config, findLeader bool) (*watcher, error) {
	host = rest.CopyConfig(host)
	host.ContentType = runtime.ContentTypeProtobuf
	host.Timeout = 0
	core, err := coreclient.NewForConfig(host)
	if err != nil {
		return nil, fmt.Errorf("reach the host cluster: %w", err)
	}
	coordination, err := coordinationclient.NewForConfig(host)
	if err != nil {
		return nil, fmt.Errorf("reach the host cluster: %w", err)
	}
	w := &watcher{}
	pods := func(namespace, selector string) cache.SharedIndexInformer {
		source := cache.NewFilteredListWatchFromClient(core.RESTClient(), "pods", namespace, func(o *metav1.ListOptions) {
			o.LabelSelector = selector
		})
		return w.addInformer(source, &corev1.Pod{})
	}
	w.members = pods(metav1.NamespaceAll, installation.PlaneLabel+","+installation.ComponentLabel+"="+installation.Member)
	if findLeader {
		w.services = pods(installation.Namespace, labels.FormatLabels(installation.Labels(installation.Service)))
		w.leases = w.addInformer(cache.NewListWatchFromClient(coordination.RESTClient(), "leases", installation.Namespace,
			fields.OneTermEqualSelector(metav1.ObjectNameField, installation.Lease)), &coordinationv1.Lease{})
	}
	return w, nil
}

func (w *watcher) addInformer(source cache.ListerWatcher, kind runtime.Object) cache.SharedIndexInformer {
	informer := cache.NewSharedIndexInformer(source, kind, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	_ = informer.SetTransform(trimPod) // This fails only once the informer runs.
	w.informers = append(w.informers, informer)
	return informer
}

// trimPod keeps only the fields that are needed to route to a pod.
func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	kept := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID,
			ResourceVersion: pod.ResourceVersion, DeletionTimestamp: pod.DeletionTimestamp,
			Labels: map[string]string{installation.MemberLabel: pod.Labels[installation.MemberLabel]},
		},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIP: pod.Status.PodIP},
	}
	if installation.IsReady(pod) {
		kept.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return kept, nil
}

func (w *watcher) synced() bool {
	return !slices.ContainsFunc(w.informers, func(i cache.SharedIndexInformer) bool { return !i.HasSynced() })
}

// Members selects by namespace, since anyone who can create a pod elsewhere can give it any label.
func (w *watcher) Members(planeID string) (pods []*corev1.Pod, known bool) {
	known = w.members.HasSynced()
	objects, _ := w.members.GetIndexer().ByIndex(cache.NamespaceIndex, installation.PlaneNamespace(planeID))
	for _, object := range objects {
		if pod := object.(*corev1.Pod); !hasEnded(pod) {
			pods = append(pods, pod)
		}
	}
	return pods, known
}

func (w *watcher) Leader() *corev1.Pod {
	object, _, _ := w.leases.GetStore().GetByKey(installation.Namespace + "/" + installation.Lease)
	lease, ok := object.(*coordinationv1.Lease)
	if !ok || lease.Spec.HolderIdentity == nil {
		return nil
	}
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	object, _, _ = w.services.GetStore().GetByKey(installation.Namespace + "/" + name)
	if pod, ok := object.(*corev1.Pod); ok && !hasEnded(pod) {
		return pod
	}
	return nil
}

// hasEnded reports whether the pod has terminated, in which case another pod may have its address by now.
func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
