// Package kubectlcmd implements wetdock kubectl.
package kubectlcmd

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
)

// New returns the kubectl command.
func New(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:                   "kubectl [ARGUMENT]...",
		Short:                 "Run kubectl, and fetch it first if need be",
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := findKubectl(cmd.Context(), a.Report.Line)
			if err != nil {
				return fmt.Errorf("get kubectl: %w", err)
			}
			// Under sudo, the contexts are in the calling user's file, not in root's.
			if a.User.Sudo && os.Getenv("KUBECONFIG") == "" {
				if err := os.Setenv("KUBECONFIG", kubeconfig.Default(a.User)); err != nil {
					return err
				}
			}
			return execBinary(path, args)
		},
	}
}

// findKubectl returns the path of kubectl. It downloads kubectl only if it is neither in the cache nor in PATH.
func findKubectl(ctx context.Context, progress func(string)) (string, error) {
	cache := binaries.Cache{Dir: binaries.DefaultDir()}
	// With a cancelled context, the cache cannot download, and returns only what it already has.
	ended, end := context.WithCancel(ctx)
	end()
	if path, err := cache.Kubectl(ended, "", nil); err == nil {
		return path, nil
	}
	if path, err := exec.LookPath("kubectl"); err == nil && !isWetdockWrapper(path) {
		return path, nil
	}
	return cache.Kubectl(ctx, "", progress)
}

// isWetdockWrapper reports whether path is a script that calls wetdock. Running such a script would recurse forever.
func isWetdockWrapper(path string) bool {
	if info, err := os.Stat(path); err != nil || info.Size() > 16<<10 {
		return false
	}
	script, _ := os.ReadFile(path)
	return bytes.Contains(script, []byte("wetdock"))
}
