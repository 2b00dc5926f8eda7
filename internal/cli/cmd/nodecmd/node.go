// Package nodecmd implements wetdock node.
package nodecmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
)

// New returns the node command.
func New(a *app.App) *cobra.Command {
	return app.Group("node", "Join, list and remove nodes",
		newTokenCommand(a),
		newJoinCommand(a),
		newListCommand(a),
		newRemoveCommand(a),
		newLeaveCommand(a),
	)
}
