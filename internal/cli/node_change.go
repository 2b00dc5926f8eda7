package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/client"
)

const maxTokenInput = 16 << 10

func (a *App) nodeJoinCommand() *cobra.Command {
	var o JoinOptions
	cmd := &cobra.Command{
		Use:   "join TOKEN...",
		Short: "Make this machine a node",
		Long: `Make this machine a node of the cluster that TOKEN is for. With - as TOKEN, it is read from
standard input, where other users of the machine cannot see it.`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			shown := slices.Clone(a.args)
			for i, arg := range shown {
				if arg != "-" && slices.Contains(args, arg) {
					shown[i] = "TOKEN"
				}
			}
			if err := a.needHost("joining", shown); err != nil {
				return err
			}
			// A token that was pasted with spaces in it arrives in pieces.
			if o.Token = strings.Join(args, ""); o.Token == "-" {
				if o.Token, err = a.readToken(cmd.Context()); err != nil {
					return err
				}
			}
			dir, chosen := home.Find(home.DefaultAgent)
			o.Dir, o.System, o.Progress, o.Log = dir, !chosen, a.report.line, a.Stderr
			if err = a.Host.Join(cmd.Context(), o); o.Foreground {
				return untilStopped(cmd.Context(), err)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&o.Name, "name", "", "the node's `NAME` (default: the host's)")
	cmd.Flags().BoolVar(&o.Foreground, "foreground", false, "run the agent here, instead of installing a unit")
	return cmd
}

func (a *App) readToken(ctx context.Context) (text string, err error) {
	if isTerminal(a.Stdin) {
		fmt.Fprint(a.Stderr, "Token: ")
		text, err = a.readStdin(ctx, func(r *bufio.Reader) (string, error) { return r.ReadString('\n') })
	} else {
		text, err = a.readAllStdin(ctx, maxTokenInput)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case len(text) > maxTokenInput:
		return "", errors.New("standard input is too long for a token; give it only what wetdock node token prints")
	case strings.TrimSpace(text) == "":
		return "", errors.New("standard input holds no token; give it what wetdock node token prints")
	}
	return text, nil
}

func (a *App) nodeLeaveCommand() *cobra.Command {
	var yes, force bool
	cmd := &cobra.Command{
		Use:   "leave",
		Short: "Take this machine out of its cluster, and put it back as it was",
		Long: `Take this machine out of its cluster, and put it back as it was. Its volumes stay, and return if it joins again
under its name. To see and delete them, run wetdock volume list here.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.needHost("leaving", a.args); err != nil {
				return err
			}
			if err := a.confirm(cmd.Context(), yes, "deletes this node's pods and images; its volumes are kept"); err != nil {
				return err
			}
			dir, _ := home.Find(home.DefaultAgent)
			return a.Host.Leave(cmd.Context(), dir, force, a.report.line)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&force, "force", false, "skip the drain")
	return cmd
}

type removeOptions struct {
	yes, force bool
	timeout    span
}

func (a *App) nodeRemoveCommand() *cobra.Command {
	var o removeOptions
	cmd := &cobra.Command{
		Use:     "remove CLUSTER NAME",
		Aliases: []string{"rm"},
		Short:   "Drain a node and remove it",
		Long: `Drain a node and remove it. A joined machine keeps its data.
A local machine is replaced by a new one; to have fewer, use wetdock cluster scale. Of its volumes, those whose
reclaim policy is Delete are erased, and the others pass to the new machine.`,
		ValidArgsFunction: a.completeClusterAndNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.removeNode(cmd.Context(), args[0], args[1], &o)
		},
	}
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.force, "force", false, "skip the drain")
	o.timeout.addAsTimeout(cmd)
	return cmd
}

func (a *App) removeNode(ctx context.Context, clusterName, node string, o *removeOptions) error {
	c, cluster, err := a.findCluster(ctx, clusterName)
	if err != nil {
		return err
	}
	machine, err := c.Machine(ctx, cluster.Name, node)
	if err != nil {
		return err
	}
	node = machine.Spec.NodeName
	local := machine.Spec.Type == v1.MachineLocal
	replaced := local && cluster.Status.LocalNodes <= cluster.Spec.Nodes
	if local {
		held, err := volumesOn(ctx, c, func(v v1.VolumeSpec) bool { return v.MachineID == machine.Spec.ID })
		if err != nil {
			return err
		}
		if err := a.confirm(ctx, o.yes, held.After("deletes local node "+node+" with its files")); err != nil {
			return err
		}
		if err := c.GiveUpVolumes(ctx, cluster, held.Names()); err != nil {
			return err
		}
	}
	if o.force {
		if err := c.SkipWaits(ctx, machine); err != nil {
			return err
		}
	}
	if err := c.Delete(ctx, machine); err != nil {
		return err
	}
	a.report.linef("Removing node %s", node)
	check := a.command("node list %s", cluster.Name)
	if !o.force {
		check += ", or add --force to skip the drain"
	}
	err = a.await(ctx, o.timeout, "node "+node+" to go", check, func(ctx context.Context, w *waiter) error {
		return c.WatchMachine(ctx, machine, client.Watcher[*v1.Machine]{Lost: w.lost, See: func(seen *v1.Machine) (bool, error) {
			if seen != nil {
				w.show(cmp.Or(obstacle(seen.Status.Conditions), "waiting for the service"))
			}
			return seen == nil, nil
		}})
	})
	if err != nil {
		return err
	}
	after := "To clean the machine, run there: sudo wetdock node leave"
	if replaced {
		after = "A new local node takes its place."
	} else if local {
		after = "The cluster was to have fewer, so none takes its place."
	}
	_, err = fmt.Fprintf(a.Stdout, "Node %s is removed. %s\n", oneLine(node), after)
	return err
}
