package servicecmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/localservice"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/signin"
	"github.com/wetdock/wetdock/internal/installation"
)

// NewRotate returns the rotate command.
func NewRotate(a *app.App) *cobra.Command {
	var hostKubeconfig string
	var timeout cliflag.Duration
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Revoke every operator's kubeconfig, by replacing the management API's CA",
		Long: `Replace the management API's CA. Every earlier output of wetdock kubeconfig then fails, and the operator's
sessions in the console end. Your own configuration gets the new credentials.

The service and its management API restart. Clusters, machines and users' sign-ins keep working.
For a cluster's keys, use wetdock cluster rotate.`,
		Example: `  sudo wetdock rotate
  wetdock rotate --management-kubeconfig host-cluster.yaml`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if hostKubeconfig != "" {
				err = rotateInstallation(cmd.Context(), a, hostKubeconfig, time.Duration(timeout))
			} else {
				err = rotateOnHost(cmd.Context(), a, time.Duration(timeout))
			}
			if err == nil {
				_, err = fmt.Fprintln(a.Stdout,
					"The management API has a new CA, and every earlier operator's kubeconfig fails. wetdock kubeconfig prints the new one.")
			}
			return err
		},
	}
	cmd.Flags().StringVar(&hostKubeconfig, "management-kubeconfig", "", "rotate the installation in this `FILE`'s cluster")
	timeout.AddAsTimeout(cmd)
	return cmd
}

// rotateOnHost requests the rotation through a file in the home.
// If the request went over the network, whoever holds a leaked kubeconfig could send it too.
func rotateOnHost(ctx context.Context, a *app.App, timeout time.Duration) error {
	if err := a.RequireHost("rotating the management API's CA", a.Args); err != nil {
		return err
	}
	h, _ := localservice.Home()
	if _, err := os.Stat(h.StateFile()); err != nil {
		return fmt.Errorf("there is no service in %s; run this on the service's host or, for an installation, give --management-kubeconfig", h)
	}
	// The management API can outlive the service, so a request that no service reads would revoke nothing.
	if _, err := localservice.Ensure(ctx, a, host.ServeOptions{Home: h}, v1.ClusterSpec{}); err != nil {
		return err
	}
	config, err := client.ReadConfig(h.ClientConfig())
	if err != nil {
		return err
	}
	certificate, err := clientCertificate(config.Data)
	if err != nil {
		return fmt.Errorf("read %s: %w", config.Path, err)
	}
	if err := atomicfile.Write(h.Revocation(), certificate, 0o600); err != nil {
		return err
	}
	err = awaitRotation(ctx, a, timeout, "the logs in "+h.Logs(), func(context.Context) bool {
		_, err := os.Stat(h.Revocation())
		return errors.Is(err, fs.ErrNotExist)
	})
	if err != nil {
		return err
	}
	// Connecting picks up the caller's renewed copy of the configuration.
	c, err := a.Connect()
	if err == nil {
		_, err = c.Projects(ctx)
	}
	return err
}

func rotateInstallation(ctx context.Context, a *app.App, hostKubeconfig string, timeout time.Duration) error {
	core, config, err := signin.ConnectToHostCluster(hostKubeconfig)
	if err != nil {
		return err
	}
	secrets := core.Secrets(installation.Namespace)
	secret, err := secrets.Get(ctx, installation.OperatorSecret, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the operator's credentials at %s: %w", config.Host, err)
	}
	certificate, err := clientCertificate(secret.Data[v1.KubeconfigKey])
	if err != nil {
		return fmt.Errorf("read the Secret %s: %w", secret.Name, err)
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, installation.RevokeAnnotation, string(certificate))
	if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("ask for the rotation at %s: %w", config.Host, err)
	}
	err = awaitRotation(ctx, a, timeout, "wetdock doctor -n "+installation.Namespace+" on the host cluster", func(ctx context.Context) bool {
		secret, err := secrets.Get(ctx, installation.OperatorSecret, metav1.GetOptions{})
		return err == nil && !metav1.HasAnnotation(secret.ObjectMeta, installation.RevokeAnnotation)
	})
	if err != nil {
		return err
	}
	return signin.AsOperator(ctx, a, hostKubeconfig)
}

func awaitRotation(ctx context.Context, a *app.App, timeout time.Duration, diagnosis string, done func(context.Context) bool) error {
	a.Report.Line("Restarting the service with a new CA")
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, timeout,
		false, func(ctx context.Context) (bool, error) { return done(ctx), nil })
	if err != nil && ctx.Err() == nil {
		return &clierr.ExitError{
			Code: clierr.ExitTimeout, Message: fmt.Sprintf("timed out after %s; the rotation is still asked for, and the old kubeconfigs may work until it is done; see %s",
				output.ShortDuration(timeout), diagnosis),
		}
	}
	return err
}

// clientCertificate returns the client certificate of a kubeconfig's current user.
func clientCertificate(kubeconfig []byte) ([]byte, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil || len(config.CertData) == 0 {
		return nil, errors.New("it holds no operator's certificate") // The cause might quote the key.
	}
	return config.CertData, nil
}
