package clustercmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func newRotateCommand(a *app.App) *cobra.Command {
	var wait cliflag.Wait
	request := userapi.OperationRequest{Type: string(v1.OperationRotate)}
	cmd := &cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace a cluster's CAs and keys",
		Long: `Replace a cluster's CAs, its service-account key and its encryption key, while it keeps serving.
Afterwards every earlier kubeconfig, token and certificate fails. Your own context gets the new credentials.

No pod is restarted. Each kubelet is, one at a time, so that its pods get new tokens.`,
		Example:           "  wetdock cluster rotate dev",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			return rotateCluster(cmd.Context(), a, args[0], request, &wait)
		},
	}
	wait.AddTo(cmd)
	cmd.Flags().BoolVar(&request.Hurried, "now", false,
		"do not give pods a minute to read their new tokens; some may be refused for that long")
	return cmd
}

func rotateCluster(ctx context.Context, a *app.App, name string, request userapi.OperationRequest, wait *cliflag.Wait) error {
	c, cluster, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	if err := kubecontext.Check(a, cluster.Name); err != nil && !wait.NoWait {
		return err
	}
	later := "When the rotation has ended, your kubeconfig needs new credentials: " + a.CommandLine("up %s", cluster.Name)
	rotated, err := clusterops.RunOperation(ctx, a, c, cluster, request, wait)
	if rotated != nil && (err != nil || wait.NoWait) {
		a.Report.Line(later)
	}
	if err != nil {
		return err
	}
	if wait.NoWait {
		return clusterops.PrintOutcome(a, rotated, wait, "")
	}
	merged, err := kubecontext.Merge(ctx, a, c, rotated, false)
	if err != nil {
		return fmt.Errorf("cluster %s has new keys, but its context was not saved: %w\n%s prints it",
			cluster.Name, err, a.CommandLine("cluster kubeconfig %s", cluster.Name))
	}
	if note := rotated.Status.Operations[0].Message; note != "" {
		a.Report.Warn(note)
	}
	done := fmt.Sprintf("Cluster %s has new CAs and keys, and every earlier kubeconfig and token fails.", cluster.Name)
	if merged.Path != "" {
		done += fmt.Sprintf("\nThe context %s in %s has the new credentials.", merged.Context, merged.Path)
	}
	return clusterops.PrintOutcome(a, rotated, wait, done)
}
