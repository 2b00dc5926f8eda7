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

// newServices follows every Service. It stands apart from the cache, which must show add-ons only their own.
func newServices(config *rest.Config, httpClient *http.Client) (toolscache.SharedIndexInformer, error) {
	core, err := typedv1.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	source := toolscache.NewListWatchFromClient(core.RESTClient(), "services", corev1.NamespaceAll, fields.Everything())
	informer := toolscache.NewSharedIndexInformer(source, &corev1.Service{}, 0, nil)
	return informer, informer.SetTransform(cache.TransformStripManagedFields())
}

// Services lists all of the cluster's from memory, once it is Synced. They must not be changed.
func (g *Guest) Services() []*corev1.Service {
	objects := g.services.GetStore().List()
	services := make([]*corev1.Service, len(objects))
	for i, o := range objects {
		services[i] = o.(*corev1.Service)
	}
	return services
}
