package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cmd/auditcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/backupcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/clustercmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/consolecmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/doctorcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/gccmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/imagecmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/installcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/internalcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/kubectlcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/lbcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/logincmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/nodecmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/poolcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/projectcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/servicecmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/upcmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/versioncmd"
	"github.com/wetdock/wetdock/internal/cli/cmd/volumecmd"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/cli/userfile"
	"github.com/wetdock/wetdock/internal/cli/validate"
)

// Run runs a command, and returns the exit code. Cancelling ctx acts as Ctrl-C.
func Run(ctx context.Context, a *app.App, args []string) int {
	a.Args = args
	a.Report = progress.NewReporter(a.Stderr)
	parsed := false // It is set once the arguments have been parsed.
	root := rootCommand(a, &parsed)
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	cmd, err := root.ExecuteContextC(ctx)
	a.Report.Clear()
	if err == nil {
		return 0
	}
	code := clierr.ExitFailed
	message := err.Error()
	_, unchecked := errors.AsType[clierr.UncheckedError](err)
	if exit, ok := errors.AsType[*clierr.ExitError](err); ok {
		code = exit.Code
	} else if !parsed || unchecked {
		code = clierr.ExitUsage
	} else if ctx.Err() != nil {
		code = clierr.ExitInterrupted
		message = "interrupted"
	} else if _, ok := errors.AsType[*client.NoServiceError](err); ok {
		message += "\n" + a.StartHint()
	}
	if message != "" {
		a.Report.Line("wetdock: " + message)
	}
	if code == clierr.ExitUsage && message != "" && !unchecked {
		a.Report.Line(fmt.Sprintf("See %s --help.", cmd.CommandPath()))
	}
	return code
}

func rootCommand(a *app.App, parsed *bool) *cobra.Command {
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
	root.PersistentFlags().StringVar(&a.Project, "project", v1.DefaultProject,
		"the project to work in; wetdock login chooses another default")
	root.AddCommand(
		upcmd.New(a),
		servicecmd.NewDown(a),
		servicecmd.NewServe(a),
		installcmd.NewInstall(a),
		installcmd.NewUninstall(a),
		servicecmd.NewKubeconfig(a),
		servicecmd.NewRotate(a),
		clustercmd.New(a),
		nodecmd.New(a),
		poolcmd.New(a),
		lbcmd.NewLB(a),
		lbcmd.NewFirewall(a),
		projectcmd.New(a),
		logincmd.NewInvite(a),
		logincmd.NewOIDC(a),
		logincmd.NewLogin(a),
		logincmd.NewLogout(a),
		logincmd.NewCredential(a),
		auditcmd.New(a),
		imagecmd.New(a),
		backupcmd.New(a),
		volumecmd.New(a),
		doctorcmd.NewWait(a),
		doctorcmd.NewDoctor(a),
		consolecmd.New(a),
		gccmd.New(a),
		kubectlcmd.New(a),
		versioncmd.New(a),
		internalcmd.NewAgent(a),
		internalcmd.NewInternal(a),
	)
	root.InitDefaultCompletionCmd(a.Args...)
	prepare(a, root, parsed)
	return root
}

// prepare adds the shared argument checks and setup to cmd and its subcommands.
func prepare(a *app.App, cmd *cobra.Command, parsed *bool) {
	if cmd.HasSubCommands() {
		// By default, cobra answers a mistyped subcommand with help and success.
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = unknownCommand
		cmd.SuggestionsMinimumDistance = 2
		for _, sub := range cmd.Commands() {
			prepare(a, sub, parsed)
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
		*parsed = true
		if err := validate.Name("project", a.Project, validate.MaxName); err != nil {
			return err
		}
		if !cmd.Hidden {
			a.User, err = userfile.Find()
			if err != nil {
				return err
			}
			a.ApplyDefaultProject(cmd)
		}
		return run(cmd, args)
	}
}
