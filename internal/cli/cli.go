// Package cli is wetdock's command line: flags in, text or JSON out.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/userfile"
)

// App is one run of the command line.
type App struct {
	// Program is the name by which it was started.
	Program string
	Version string
	Stdin   io.Reader
	Stdout  io.Writer
	Stderr  io.Writer
	// Root tells that the process may change the host.
	Root bool
	// Host runs services and agents. It is nil where they cannot run.
	Host Host

	args      []string
	project   string
	usual     string // the project of a command that names none
	installed bool   // the operator's configuration leads to a service on Kubernetes
	user      userfile.User
	report    *reporter
	started   bool // the arguments were understood
}

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitTimeout     = 3
	exitInterrupted = 130
)

// exitError is an error with an exit code of its own.
type exitError struct {
	code    int
	message string
}

func (e *exitError) Error() string { return e.message }

func usagef(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Sprintf(format, args...)}
}

// Run runs a command, and returns the exit code. The end of ctx stands for Ctrl-C.
func (a *App) Run(ctx context.Context, args []string) int {
	a.args, a.report = args, newReporter(a.Stderr)
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	cmd, err := root.ExecuteContextC(ctx)
	a.report.clear()
	if err == nil {
		return 0
	}
	code, message := exitFailed, err.Error()
	_, unchecked := errors.AsType[uncheckedError](err)
	if exit, ok := errors.AsType[*exitError](err); ok {
		code = exit.code
	} else if !a.started || unchecked {
		code = exitUsage
	} else if ctx.Err() != nil {
		code, message = exitInterrupted, "interrupted"
	} else if _, ok := errors.AsType[*client.NoServiceError](err); ok {
		message += "\n" + a.startHint()
	}
	if message != "" {
		a.report.line("wetdock: " + message)
	}
	if code == exitUsage && message != "" && !unchecked {
		a.report.line(fmt.Sprintf("See %s --help.", cmd.CommandPath()))
	}
	return code
}

func (a *App) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "wetdock",
		Short: "A managed Kubernetes service that you run yourself",
		Example: `  sudo wetdock up
  wetdock cluster create staging --nodes 3
  wetdock node token staging`,
		Version:       a.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if strings.HasPrefix(filepath.Base(a.Program), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl wetdock"}
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.PersistentFlags().StringVar(&a.project, "project", v1.DefaultProject, "the project to work in; wetdock login chooses another default")
	root.AddCommand(
		a.upCommand(), a.downCommand(), a.serveCommand(), a.installCommand(), a.uninstallCommand(), a.kubeconfigCommand(), a.rotateCommand(),
		group("cluster", "Create, inspect and delete clusters",
			a.clusterCreateCommand(), a.clusterListCommand(), a.clusterStatusCommand(), a.clusterKubeconfigCommand(),
			a.clusterLogsCommand(), a.clusterMetricsCommand(), a.clusterScaleCommand(), a.clusterRotateCommand(), a.clusterProtectCommand(),
			a.clusterUpgradeCommand(), a.clusterVersionsCommand(), a.clusterChannelCommand(), a.clusterStopCommand(), a.clusterStartCommand(),
			a.clusterRestrictCommand(), a.clusterEncryptCommand(), a.clusterDeleteCommand()),
		group("node", "Join, list and remove nodes",
			a.nodeTokenCommand(), a.nodeJoinCommand(), a.nodeListCommand(), a.nodeRemoveCommand(), a.nodeLeaveCommand()),
		a.poolCommand(), a.lbCommand(), a.firewallCommand(),
		a.projectCommand(), a.inviteCommand(), a.oidcCommand(), a.loginCommand(), a.logoutCommand(), a.credentialCommand(), a.auditCommand(),
		group("image", "Put images on a cluster's nodes", a.imageLoadCommand()),
		a.backupCommand(), a.volumeCommand(),
		a.waitCommand(), a.doctorCommand(), a.consoleCommand(),
		a.gcCommand(), a.kubectlCommand(), a.versionCommand(), a.agentCommand(), a.internalCommand(),
	)
	root.InitDefaultCompletionCmd(a.args...)
	a.prepare(root)
	return root
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(commands...)
	return cmd
}

// prepare gives every command what all have in common.
func (a *App) prepare(cmd *cobra.Command) {
	if cmd.HasSubCommands() {
		// Left to itself, cobra answers a mistyped subcommand with help and success.
		cmd.Args, cmd.RunE, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, unknownCommand, 2
		for _, sub := range cmd.Commands() {
			a.prepare(sub)
		}
		return
	}
	if cmd.Args == nil {
		cmd.Args = argsOfUse
	}
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		a.started = true
		if err := checkName("project", a.project, maxLabel); err != nil {
			return err
		}
		if !cmd.Hidden {
			if a.user, err = userfile.Find(); err != nil {
				return err
			}
			a.adoptProject(cmd)
		}
		return run(cmd, args)
	}
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usagef("unknown command %q", args[0])
}

// argsOfUse holds the arguments to the usage line, such as "logs NAME [COMPONENT]" or "load CLUSTER FILE...".
func argsOfUse(cmd *cobra.Command, args []string) error {
	words := strings.Fields(cmd.Use)[1:]
	if len(args) < len(words) && !strings.HasPrefix(words[len(args)], "[") {
		return usagef("%s is missing; usage: %s", strings.TrimSuffix(words[len(args)], "..."), cmd.UseLine())
	}
	if len(args) > len(words) && !strings.HasSuffix(cmd.Use, "...") {
		return usagef("too many arguments; usage: %s", cmd.UseLine())
	}
	return nil
}

func (a *App) connect() (*client.Client, error) {
	config, err := client.FindConfig(a.user)
	if err != nil {
		return nil, err
	}
	return client.New(config, a.project)
}

// findCluster connects, and returns a cluster that must exist.
func (a *App) findCluster(ctx context.Context, name string) (*client.Client, *v1.Cluster, error) {
	name = strings.ToLower(name)
	if err := checkName("cluster", name, maxClusterName); err != nil {
		return nil, nil, err
	}
	c, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	cluster, err := c.Cluster(ctx, name)
	return c, cluster, err
}

// command spells out a command for the user to run next, in this project.
func (a *App) command(format string, args ...any) string {
	text := "wetdock " + fmt.Sprintf(format, args...)
	if a.project != cmp.Or(a.usual, v1.DefaultProject) {
		text += " --project " + a.project
	}
	return text
}
