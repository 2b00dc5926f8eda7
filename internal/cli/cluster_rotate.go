package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (a *App) clusterRotateCommand() *cobra.Command {
	var wait waitFlags
	request := userapi.OperationRequest{Type: string(v1.OperationRotate)}
	cmd := &cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace a cluster's CAs and keys",
		Long: `Replace a cluster's CAs, its service-account key and its encryption key, while it goes on serving.
Afterwards every earlier kubeconfig, token and certificate fails. Your own context gets the new credentials.

No pod is restarted. Each kubelet is, one at a time, so that its pods get new tokens.`,
		Example:           "  wetdock cluster rotate dev",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.rotateCluster(cmd.Context(), args[0], request, &wait)
		},
	}
	wait.addTo(cmd)
	cmd.Flags().BoolVar(&request.Hurried, "now", false, "do not give pods a minute to read their new tokens; some may be refused for that long")
	return cmd
}

func (a *App) rotateCluster(ctx context.Context, name string, request userapi.OperationRequest, wait *waitFlags) error {
	c, cluster, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	if err := a.checkKubeconfig(cluster.Name); err != nil && !wait.noWait {
		return err
	}
	later := "When the rotation has ended, your kubeconfig needs new credentials: " + a.command("up %s", cluster.Name)
	rotated, err := a.operate(ctx, c, cluster, request, wait)
	if rotated != nil && (err != nil || wait.noWait) {
		a.report.line(later)
	}
	if err != nil {
		return err
	}
	if wait.noWait {
		return a.printOutcome(rotated, wait, "")
	}
	merged, err := a.merge(ctx, c, rotated, false)
	if err != nil {
		return fmt.Errorf("cluster %s has new keys, but its context was not saved: %w\n%s prints it", cluster.Name, err, a.command("cluster kubeconfig %s", cluster.Name))
	}
	if note := rotated.Status.Operations[0].Message; note != "" {
		a.report.warn(note)
	}
	done := fmt.Sprintf("Cluster %s has new CAs and keys, and every earlier kubeconfig and token fails.", cluster.Name)
	if merged.Path != "" {
		done += fmt.Sprintf("\nThe context %s in %s has the new credentials.", merged.Context, merged.Path)
	}
	return a.printOutcome(rotated, wait, done)
}

// life is the flag --certificate-life.
type life time.Duration

func (l *life) Type() string { return "duration" }

func (l *life) String() string {
	if *l == 0 {
		return ""
	}
	return (*span)(l).String()
}

func (l *life) Set(text string) error {
	if err := (*span)(l).Set(text); err != nil || time.Duration(*l) < pki.MinLife || time.Duration(*l) > pki.DefaultLife {
		return errors.New("use a time from 1m to 365d, with its unit")
	}
	return nil
}
