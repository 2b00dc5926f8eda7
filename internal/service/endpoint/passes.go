package endpoint

import (
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/accesstoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// managementPass gives only a name. What it may do is up to the roles that it has at each request.
func (s *Server) managementPass(w http.ResponseWriter, r *http.Request) error {
	login, err := s.login(r)
	if err != nil {
		return err
	}
	return s.replyPass(w, s.Info.ID, users.Person{Name: login.User})
}

// clusterPass gives the group that stands for the caller's present role.
func (s *Server) clusterPass(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	noteOf(r).Verb = "" // It is asked for twice a minute, and the cluster's own log shows its use.
	who, err := s.person(r)
	if err != nil {
		return err
	}
	if c.Status.Stopped {
		return refuse(http.StatusConflict, "cluster %s is stopped; start it with wetdock cluster start %[1]s", c.Name)
	}
	writes, err := s.may(r.Context(), who, c.Namespace, right{"update", "clusters", "contents", c.Name})
	if err != nil {
		return err
	}
	if who.Groups = []string{accesstoken.Viewers}; writes {
		who.Groups = []string{accesstoken.Members}
	}
	return s.replyPass(w, c.Status.ID, who)
}

func (s *Server) replyPass(w http.ResponseWriter, planeID string, who users.Person) error {
	ca, err := s.ServiceCA[0].TLS()
	if err != nil {
		return err
	}
	text, err := accesstoken.Issue(ca.PrivateKey, planeID, who, time.Now())
	if err != nil {
		return err
	}
	return reply(w, userapi.Pass{Token: text, User: who.Name, Life: accesstoken.Life})
}

// kubeconfig is the admin's, with the caller in place of its user.
func (s *Server) kubeconfig(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	who, err := s.person(r)
	if err != nil {
		return err
	}
	var secret corev1.Secret
	if err := s.Records.Get(r.Context(), client.ObjectKey{Namespace: c.Namespace, Name: c.KubeconfigSecret()}, &secret); apierrors.IsNotFound(err) {
		return refuse(http.StatusConflict, "cluster %s has no kubeconfig yet; see wetdock cluster status %[1]s", c.Name)
	} else if err != nil {
		return err
	}
	config, err := clientcmd.Load(secret.Data[v1.KubeconfigKey])
	if err != nil {
		return fmt.Errorf("the Secret %s holds no kubeconfig", secret.Name) // The cause may quote it.
	}
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{config.CurrentContext: {Exec: userapi.Plugin(s.Info.ID, who.Name, c.Namespace, c.Name)}}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	how := "wetdock login, with an invitation from the operator"
	if _, err := s.OIDC.Settings(r.Context()); err == nil {
		how = s.loginCommand()
	}
	needs := fmt.Sprintf("It holds no secret, and works on a computer that has wetdock on its PATH and is signed in as %s. To sign in: %s", who.Name, how)
	if who.IsOperator() {
		needs = "It holds no secret, and works where wetdock is on the PATH and has the operator's configuration."
	}
	return reply(w, userapi.PersonalKubeconfig{Kubeconfig: string(text), Needs: needs})
}
