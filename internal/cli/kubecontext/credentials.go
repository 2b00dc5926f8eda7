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

// ClusterKubeconfig returns the admin kubeconfig for the operator, and a personal kubeconfig for a signed-in user.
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

// WithPlugin makes a kubeconfig get its credentials from this wetdock binary, with the current configuration.
// So a service cannot choose what kubectl runs.
func WithPlugin(data []byte, plugin *clientcmdapi.ExecConfig) ([]byte, error) {
	config, err := clientcmd.Load(data)
	if err != nil {
		return nil, err
	}
	// A plain command name keeps working when an upgrade moves the binary.
	if self, err := os.Executable(); err == nil && !resolvesTo(plugin.Command, self) {
		plugin.Command = self
	}
	if dir, chosen := home.Find(""); chosen {
		plugin.Env = []clientcmdapi.ExecEnvVar{{Name: "WETDOCK_HOME", Value: dir}}
	}
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{config.CurrentContext: {Exec: plugin}}
	return clientcmd.Write(*config)
}

func resolvesTo(command, file string) bool {
	path, _ := exec.LookPath(command) // If the lookup fails, the Stat below fails too.
	found, errFound := os.Stat(path)
	wanted, errWanted := os.Stat(file)
	return errFound == nil && errWanted == nil && os.SameFile(found, wanted)
}
