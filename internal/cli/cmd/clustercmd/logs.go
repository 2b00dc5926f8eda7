package clustercmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newLogsCommand(a *app.App) *cobra.Command {
	var q client.LogQuery
	cmd := &cobra.Command{
		Use:   "logs NAME [COMPONENT]",
		Short: "Print the log of a control plane's or a node's component",
		Long: `Print the log of one component of the control plane (default: kube-apiserver)
or, with --node, of a node (default: kubelet).`,
		Example: `  wetdock cluster logs dev kube-scheduler -f
  wetdock cluster logs dev containerd --node dev-1`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("lines") && q.Lines < 1 {
				return clierr.Usagef("--lines must be 1 or more")
			}
			q.Component, q.Node = strings.ToLower(append(args, "")[1]), strings.ToLower(q.Node)
			ctx := cmd.Context()
			c, cluster, err := a.FindCluster(ctx, args[0])
			if err != nil {
				return err
			}
			body, err := c.Logs(ctx, cluster.Name, q)
			if err != nil {
				return err
			}
			return printStream(ctx, a, body)
		},
	}
	cmd.Flags().StringVar(&q.Node, "node", "", "read a component of this `NODE`")
	cmd.Flags().BoolVarP(&q.Follow, "follow", "f", false, "keep printing as the log grows")
	cmd.Flags().IntVar(&q.Lines, "lines", 0, "start with the last `N` lines (default: all that are kept)")
	_ = cmd.RegisterFlagCompletionFunc("node", a.CompleteNode)
	return cmd
}

func newMetricsCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:               "metrics NAME [NODE]",
		Short:             "Print the Prometheus metrics of a cluster's gateway, or of a node's agent",
		ValidArgsFunction: a.CompleteClusterAndNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			c, cluster, err := a.FindCluster(ctx, args[0])
			if err != nil {
				return err
			}
			body, err := c.Metrics(ctx, cluster.Name, strings.ToLower(append(args, "")[1]))
			if err != nil {
				return err
			}
			return printStream(ctx, a, body)
		},
	}
}

// printStream copies text from the service to standard output. On a terminal it drops control characters.
func printStream(ctx context.Context, a *app.App, body io.ReadCloser) error {
	defer body.Close()
	transfer := io.Copy
	if output.IsTerminal(a.Stdout) {
		transfer = copyPrintable
	}
	if _, err := transfer(a.Stdout, body); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the output was cut short: %w", err)
	}
	return nil
}

func copyPrintable(to io.Writer, from io.Reader) (written int64, _ error) {
	for lines := bufio.NewReaderSize(from, 64<<10); ; {
		line, readErr := lines.ReadSlice('\n')
		n, err := io.WriteString(to, output.Printable(string(line)))
		written += int64(n)
		if err != nil || errors.Is(readErr, io.EOF) {
			return written, err
		}
		if readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull) {
			return written, readErr
		}
	}
}
