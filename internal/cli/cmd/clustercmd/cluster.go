// Package clustercmd implements wetdock cluster.
package clustercmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
)

// New returns the cluster command.
func New(a *app.App) *cobra.Command {
	return app.Group("cluster", "Create, inspect and delete clusters",
		newCreateCommand(a),
		newListCommand(a),
		newStatusCommand(a),
		newKubeconfigCommand(a),
		newLogsCommand(a),
		newMetricsCommand(a),
		newScaleCommand(a),
		newRotateCommand(a),
		newProtectCommand(a),
		newUpgradeCommand(a),
		newVersionsCommand(a),
		newChannelCommand(a),
		newStopCommand(a),
		newStartCommand(a),
		newRestrictCommand(a),
		newEncryptCommand(a),
		newDeleteCommand(a),
	)
}
