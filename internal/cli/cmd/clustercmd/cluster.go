// Package clustercmd implements wetdock cluster.
package clustercmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
)

// New returns the cluster command.
func New(a *app.App) *cobra.Command {
	return app.Group("cluster", "Create, inspect and delete clusters",
		clusterCreateCommand(a),
		clusterListCommand(a),
		clusterStatusCommand(a),
		clusterKubeconfigCommand(a),
		clusterLogsCommand(a),
		clusterMetricsCommand(a),
		clusterScaleCommand(a),
		clusterRotateCommand(a),
		clusterProtectCommand(a),
		clusterUpgradeCommand(a),
		clusterVersionsCommand(a),
		clusterChannelCommand(a),
		clusterStopCommand(a),
		clusterStartCommand(a),
		clusterRestrictCommand(a),
		clusterEncryptCommand(a),
		clusterDeleteCommand(a),
	)
}
