package kubecontext

import (
	"context"
	"os"
	"os/exec"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ClusterKubeconfig is the admin's for the operator, and their own for someone who has signed in.
func ClusterKubeconfig(ctx context.Context, c *client.Client, cluster *v1.Cluster) ([]byte, error) {
	if c.User == "" {
		return c.Kubeconfig(ctx, cluster)
	}
	data, err := c.PersonalKubeconfig(ctx, cluster.Name)
	if err != nil {
		return nil, err
	}
	return WithPlugin(data, userapi.Plugin(c.Service, c.User, c.Project, cluster.Name))
}

// WithPlugin has a kubeconfig call this very wetdock, with this very configuration. So no service chooses what kubectl runs.
func WithPlugin(data []byte, plugin *clientcmdapi.ExecConfig) ([]byte, error) {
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
