package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (a *App) credentialCommand() *cobra.Command {
	var service, user string
	cmd := &cobra.Command{
		Use: "credential [CLUSTER]", Short: "Give kubectl a short-lived credential; personal kubeconfigs call this",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			if service != "" && service != c.Service {
				return errors.New("this kubeconfig belongs to another service than the one that wetdock is connected to; sign in there with wetdock login")
			}
			asked := time.Now()
			pass, err := c.Pass(cmd.Context(), append(args, "")[0])
			if err != nil {
				return err
			}
			if user != "" && user != pass.User {
				return fmt.Errorf("this kubeconfig is that of %s, and you are signed in as %s; get your own with wetdock cluster kubeconfig", user, pass.User)
			}
			return printJSON(a.secretStdout(), authentication.ExecCredential{
				TypeMeta: metav1.TypeMeta{APIVersion: authentication.SchemeGroupVersion.String(), Kind: "ExecCredential"},
				Status:   &authentication.ExecCredentialStatus{Token: pass.Token, ExpirationTimestamp: &metav1.Time{Time: pass.RenewAt(asked)}},
			})
		},
	}
	cmd.Flags().StringVar(&service, "service", "", "fail unless wetdock is connected to the service of this `ID`")
	cmd.Flags().StringVar(&user, "user", "", "fail unless you are signed in under this `NAME`")
	return cmd
}

func (a *App) clusterKubeconfigCommand() *cobra.Command {
	var admin bool
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print a cluster's kubeconfig",
		Long: `Print a cluster's kubeconfig. The operator gets the admin kubeconfig. Someone who has signed in gets their own,
which holds no secret and works while they have a role in the project.`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.findCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			var data []byte
			if admin {
				data, err = c.Kubeconfig(cmd.Context(), cluster)
			} else {
				data, err = clusterKubeconfig(cmd.Context(), c, cluster)
			}
			if err == nil {
				_, err = a.secretStdout().Write(data)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&admin, "admin", false, "print the admin kubeconfig, which needs no service and outlives a revocation; for the project's admins")
	return cmd
}

// clusterKubeconfig is the admin's for the operator, and their own for someone who has signed in.
func clusterKubeconfig(ctx context.Context, c *client.Client, cluster *v1.Cluster) ([]byte, error) {
	if c.User == "" {
		return c.Kubeconfig(ctx, cluster)
	}
	data, err := c.PersonalKubeconfig(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	return withPlugin(data, userapi.Plugin(c.Service, c.User, c.Project, cluster.Name))
}

// withPlugin has a kubeconfig call this very wetdock, with this very configuration. So no service chooses what kubectl runs.
func withPlugin(data []byte, plugin *clientcmdapi.ExecConfig) ([]byte, error) {
	config, err := clientcmd.Load(data)
	if err != nil {
		return nil, err
	}
	// A plain name goes on working when an upgrade moves the program.
	if self, err := os.Executable(); err == nil && !leadsTo(plugin.Command, self) {
		plugin.Command = self
	}
	if dir, chosen := home.Find(""); chosen {
		plugin.Env = []clientcmdapi.ExecEnvVar{{Name: "WETDOCK_HOME", Value: dir}}
	}
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{config.CurrentContext: {Exec: plugin}}
	return clientcmd.Write(*config)
}

func leadsTo(command, file string) bool {
	path, _ := exec.LookPath(command) // Without one, there is nothing to compare.
	found, errFound := os.Stat(path)
	wanted, errWanted := os.Stat(file)
	return errFound == nil && errWanted == nil && os.SameFile(found, wanted)
}
