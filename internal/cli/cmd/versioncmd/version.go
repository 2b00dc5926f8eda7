// Package versioncmd implements wetdock version.
package versioncmd

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// versionTimeout is short, because the output is useful even without the service's version.
const versionTimeout = 2 * time.Second

// New returns the version command.
func New(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print wetdock's version, and the service's if one answers",
		RunE: func(cmd *cobra.Command, _ []string) error {
			result := struct {
				Version  string              `json:"version"`
				Platform string              `json:"platform"`
				Service  userapi.ServiceInfo `json:"service,omitzero"`
			}{Version: a.Version, Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if c, err := a.Connect(); err == nil {
				ctx, cancel := context.WithTimeout(cmd.Context(), versionTimeout)
				defer cancel()
				result.Service, _ = c.Info(ctx)
			}
			if f.JSON() {
				return output.JSON(a.Stdout, result)
			}
			text := fmt.Sprintf("wetdock %s %s", result.Version, result.Platform)
			if result.Service.Version != "" {
				text += "\nservice " + output.OneLine(result.Service.Version)
			}
			if api := result.Service.ManagementAPI; api.Version != "" {
				text += "\n" + output.OneLine(describeManagementAPI(api))
			}
			_, err := fmt.Fprintln(a.Stdout, text)
			return err
		},
	}
	f.AddTo(cmd)
	return cmd
}

func describeManagementAPI(api userapi.ManagementAPI) string {
	text := "management API Kubernetes " + api.Version
	switch {
	case api.UpgradingTo != "":
		return text + ", upgrading to " + api.UpgradingTo
	case api.FailedUpgrade != "":
		return text + "; the upgrade to " + api.FailedUpgrade + " failed and will be tried again, and the service's log says why"
	}
	return text
}
