// Package imagecmd implements wetdock image.
package imagecmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
)

// New returns the image command.
func New(a *app.App) *cobra.Command {
	return app.Group("image", "Put images on a cluster's nodes", newLoadCommand(a))
}
