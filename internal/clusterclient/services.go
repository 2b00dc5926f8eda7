package clusterclient

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// newServiceInformer watches every Service. It is separate from the cache, which must show add-ons only their own Services.
func newServiceInformer(config *rest.Config, httpClient *http.Client) (toolscache.SharedIndexInformer, error) {
	core, err := typedv1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	source := toolscache.NewListWatchFromClient(core.RESTClient(), "services", corev1.NamespaceAll, fields.Everything())
	informer := toolscache.NewSharedIndexInformer(source, &corev1.Service{}, 0, nil)
	return informer, informer.SetTransform(cache.TransformStripManagedFields())
}

// Services lists all of the cluster's Services from memory, once the client is Synced. Callers must not modify them.
func (c *Client) Services() []*corev1.Service {
	objects := c.services.GetStore().List()
	services := make([]*corev1.Service, len(objects))
	for i, o := range objects {
		services[i] = o.(*corev1.Service)
	}
	return services
}
