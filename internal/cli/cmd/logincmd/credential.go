package logincmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/output"
)

// NewCredential returns the credential command.
func NewCredential(a *app.App) *cobra.Command {
	var service, user string
	cmd := &cobra.Command{
		Use: "credential [CLUSTER]", Short: "Give kubectl a short-lived credential; personal kubeconfigs call this",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			if service != "" && service != c.Service {
				return errors.New("this kubeconfig belongs to another service than the one that wetdock is connected to; sign in there with wetdock login")
			}
			requestedAt := time.Now()
			token, err := c.AccessToken(cmd.Context(), append(args, "")[0])
			if err != nil {
				return err
			}
			if user != "" && user != token.User {
				return fmt.Errorf("this kubeconfig belongs to %s, and you are signed in as %s; get your own with wetdock cluster kubeconfig",
					user, token.User)
			}
			return output.JSON(a.SecretStdout(), authentication.ExecCredential{
				TypeMeta: metav1.TypeMeta{APIVersion: authentication.SchemeGroupVersion.String(), Kind: "ExecCredential"},
				Status: &authentication.ExecCredentialStatus{
					Token: token.Token, ExpirationTimestamp: &metav1.Time{Time: token.RenewAt(requestedAt)},
				},
			})
		},
	}
	cmd.Flags().StringVar(&service, "service", "", "fail unless wetdock is connected to the service of this `ID`")
	cmd.Flags().StringVar(&user, "user", "", "fail unless you are signed in under this `NAME`")
	return cmd
}
