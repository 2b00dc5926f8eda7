package accounts

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// kubeconfig returns the admin's kubeconfig with the caller in place of its user.
func (h *handlers) kubeconfig(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	user, err := h.Guard.User(r)
	if err != nil {
		return err
	}
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: c.Namespace, Name: c.KubeconfigSecret()}
	if err := h.Management.Get(r.Context(), key, &secret); apierrors.IsNotFound(err) {
		return httpapi.Errorf(http.StatusConflict, "cluster %s has no kubeconfig yet; see wetdock cluster status %[1]s", c.Name)
	} else if err != nil {
		return err
	}
	config, err := clientcmd.Load(secret.Data[v1.KubeconfigKey])
	if err != nil {
		return fmt.Errorf("the Secret %s holds no kubeconfig", secret.Name) // The parser's error may quote the Secret.
	}
	plugin := userapi.Plugin(h.ServiceID, user.Name, c.Namespace, c.Name)
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{config.CurrentContext: {Exec: plugin}}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	howToSignIn := "wetdock login, with an invitation from the operator"
	if _, err := h.OIDC.Settings(r.Context()); err == nil {
		howToSignIn = h.loginCommand()
	}
	needs := fmt.Sprintf("It holds no secret, and works on a computer that has wetdock on its PATH and is signed in as %s. To sign in: %s", user.Name, howToSignIn)
	if user.IsOperator() {
		needs = "It holds no secret, and works where wetdock is on the PATH and has the operator's configuration."
	}
	return httpapi.Reply(w, userapi.PersonalKubeconfig{Kubeconfig: string(text), Needs: needs})
}
