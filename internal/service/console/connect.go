//go:build linux

package console

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (v *pageView) connect() error {
	own, _ := v.ownKubeconfig() // If this fails, the page offers no kubeconfig.
	return v.show(http.StatusOK, "connect", "Connect to "+v.Cluster.Name, own)
}

func (v *pageView) ownKubeconfig() (own userapi.PersonalKubeconfig, err error) {
	if v.May(mayConnect) {
		err = v.call(userapi.RouteKubeconfig, nil, &own, v.Project, v.Cluster.Name)
	}
	return own, err
}

func (v *pageView) kubeconfig() error {
	own, err := v.ownKubeconfig()
	if err != nil {
		return err
	}
	return v.download(v.Cluster.Name+".kubeconfig", []byte(own.Kubeconfig))
}

func (v *pageView) adminKubeconfig() error {
	var secret corev1.Secret
	if err := v.console.API.Get(v.ctx, v.key(v.Cluster.KubeconfigSecret()), &secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	if len(secret.Data[v1.KubeconfigKey]) == 0 {
		return refuse(http.StatusConflict, "This cluster has no kubeconfig yet. It gets one with its control plane.")
	}
	return v.download(v.Cluster.Name+"-admin.kubeconfig", secret.Data[v1.KubeconfigKey])
}

func (v *pageView) download(name string, content []byte) error {
	v.w.Header().Set("Content-Type", "application/yaml")
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	_, _ = v.w.Write(content) // The browser may have disconnected.
	return nil
}
