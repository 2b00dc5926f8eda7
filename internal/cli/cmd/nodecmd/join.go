package nodecmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/signin"
)

func newJoinCommand(a *app.App) *cobra.Command {
	var o host.JoinOptions
	cmd := &cobra.Command{
		Use:   "join TOKEN...",
		Short: "Make this machine a node",
		Long: `Make this machine a node of the cluster that TOKEN is for. With - as TOKEN, it is read from
standard input, where other users of the machine cannot see it.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			shown := slices.Clone(a.Args)
			for i, arg := range shown {
				if arg != "-" && slices.Contains(args, arg) {
					shown[i] = "TOKEN"
				}
			}
			if err := a.RequireHost("joining", shown); err != nil {
				return err
			}
			// A token that was pasted with spaces in it arrives in pieces.
			o.Token = strings.Join(args, "")
			if o.Token == "-" {
				o.Token, err = readToken(cmd.Context(), a)
				if err != nil {
					return err
				}
			}
			dir, chosen := home.Find(home.DefaultAgent)
			o.Dir = dir
			o.System = !chosen
			o.Progress = a.Report.Line
			o.Log = a.Stderr
			err = a.Host.Join(cmd.Context(), o)
			if o.Foreground {
				return app.IgnoreInterrupt(cmd.Context(), err)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.Name, "name", "", "the node's `NAME` (default: the host's)")
	cmd.Flags().BoolVar(&o.Foreground, "foreground", false, "run the agent here, instead of installing a unit")
	return cmd
}

func readToken(ctx context.Context, a *app.App) (text string, err error) {
	if output.IsTerminal(a.Stdin) {
		fmt.Fprint(a.Stderr, "Token: ")
		text, err = a.ReadStdin(ctx, func(r *bufio.Reader) (string, error) { return r.ReadString('\n') })
	} else {
		text, err = a.ReadAllStdin(ctx, signin.MaxTokenInput)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case len(text) > signin.MaxTokenInput:
		return "", errors.New("standard input is too long for a token; give it only what wetdock node token prints")
	case strings.TrimSpace(text) == "":
		return "", errors.New("standard input holds no token; give it what wetdock node token prints")
	}
	return text, nil
}

func newLeaveCommand(a *app.App) *cobra.Command {
	var yes, force bool
	cmd := &cobra.Command{
		Use:   "leave",
		Short: "Take this machine out of its cluster, and put it back as it was",
		Long: `Take this machine out of its cluster, and put it back as it was. Its volumes stay, and return if it joins again
under its name. To see and delete them, run wetdock volume list here.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.RequireHost("leaving", a.Args); err != nil {
				return err
			}
			if err := a.Confirm(cmd.Context(), yes, "deletes this node's pods and images; its volumes are kept"); err != nil {
				return err
			}
			dir, _ := home.Find(home.DefaultAgent)
			return a.Host.Leave(cmd.Context(), dir, force, a.Report.Line)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&force, "force", false, "skip the drain")
	return cmd
}
