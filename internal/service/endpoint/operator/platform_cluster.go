package operator

import (
	"context"
	"fmt"
	"io"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

// OnCluster returns the Platform of an installation.
func OnCluster(pods typedcorev1.PodsGetter) Platform { return onCluster{pods} }

type onCluster struct{ pods typedcorev1.PodsGetter }

// DiskFull is never true: each control plane member has its own volume, and the service works without the store.
func (onCluster) DiskFull() bool { return false }

func (onCluster) Components() []string {
	return []string{installation.Service, installation.FrontDoor, installation.Store, installation.Edge}
}

// Logs writes the log of each of the component's pods, under the pod's name.
func (p onCluster) Logs(ctx context.Context, w io.Writer, component string, lines int) error {
	pods := p.pods.Pods(installation.Namespace)
	if component == installation.Edge {
		pods = p.pods.Pods(installation.EdgeNamespace)
	}
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(installation.Labels(component))})
	if err != nil {
		return err
	} else if len(list.Items) == 0 {
		return httpapi.Errorf(http.StatusNotFound, "the host cluster runs no pod of the %s", component)
	}
	options := &corev1.PodLogOptions{}
	if lines > 0 {
		options.TailLines = new(int64(lines))
	}
	for i := range list.Items {
		pod := &list.Items[i]
		fmt.Fprintf(w, "==> pod %s on node %s <==\n", pod.Name, pod.Spec.NodeName)
		log, err := pods.GetLogs(pod.Name, options).Stream(ctx)
		if err == nil {
			_, err = io.Copy(w, log)
			log.Close()
		}
		if err != nil { // A pod on a lost node must not hide the others.
			fmt.Fprintf(w, "cannot read its log: %v\n", err)
		}
	}
	return ctx.Err()
}

// Audit writes nothing. The host cluster's audit log belongs to its operator, and calls through the service are in the service's log.
func (onCluster) Audit(context.Context, io.Writer) error { return nil }
