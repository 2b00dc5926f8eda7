// Package upcmd implements wetdock up.
package upcmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterspec"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/cli/localservice"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/clusterfile"
)

const (
	defaultCluster = "dev"
	defaultUpNodes = 2
)

type upOptions struct {
	file  string
	spec  clusterspec.Flags
	wait  cliflag.Wait
	serve host.ServeOptions
}

// New returns the up command.
func New(a *app.App) *cobra.Command {
	var o upOptions
	cmd := &cobra.Command{
		Use:   "up [NAME]",
		Short: "Start the service and a cluster, and point kubectl at it",
		Long: `Start the service in the background if none runs, create the cluster (default: dev) if it is absent,
wait until it is ready, and make wetdock-NAME the current context. Run again, it changes nothing.

With -f, the file's Cluster is applied even if the cluster exists. Fields that the file has never set keep their values,
and one that you remove from it returns to its default. A change that weakens a safeguard needs confirmation.`,
		Example: `  sudo wetdock up
  sudo wetdock up ci --nodes 1 --version 1.33
  sudo wetdock up -f cluster.yaml`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			want, err := desiredCluster(a, cmd, &o, args)
			if err != nil {
				return err
			}
			return up(cmd.Context(), a, &o, want)
		},
	}
	cmd.Flags().StringVarP(&o.file, "file", "f", "", "a `FILE` with a Cluster and its Secrets, or - for standard input")
	o.spec.AddTo(cmd, defaultUpNodes)
	o.wait.AddTo(cmd)
	cmd.Flags().BoolVarP(&o.wait.Yes, "yes", "y", false,
		"do not ask before the file weakens a safeguard, or takes away nodes that have volumes")
	localservice.AddFlags(cmd, &o.serve)
	return cmd
}

// desiredCluster reads the cluster that up should create, from the arguments or the file.
func desiredCluster(a *app.App, cmd *cobra.Command, o *upOptions, args []string) (*clusterfile.File, error) {
	if !cmd.Flags().Changed("file") {
		name := append(args, defaultCluster)[0]
		if strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml") || strings.HasSuffix(name, ".json") {
			return nil, clierr.Usagef("to read a file, write: wetdock up -f %s", output.ShellQuote(name))
		}
		cluster, err := o.spec.Cluster(name)
		return &clusterfile.File{Cluster: cluster}, err
	}
	if len(args) > 0 {
		return nil, clierr.Usagef("give NAME or -f, not both: the file names the cluster")
	}
	file, err := readClusterFile(cmd.Context(), a, o.file)
	if err != nil {
		return nil, err
	}
	if project := file.Cluster.Namespace; project != "" {
		if cmd.Flags().Changed("project") && project != a.Project {
			return nil, clierr.Usagef("--project is %s, but %s puts the cluster in %s; leave out one of them", a.Project, o.file, project)
		}
		a.Project = project
	}
	if err := o.spec.Override(&file.Cluster.Spec); err != nil {
		return nil, err
	}
	file.Given = append(file.Given, o.spec.Paths()...)
	for _, check := range []struct {
		field string
		err   error
	}{
		{"metadata.name", validate.Name("cluster", file.Cluster.Name, validate.MaxClusterName)},
		{"metadata.namespace", validate.Name("project", a.Project, validate.MaxName)},
		{"spec.nodes", validate.Nodes(file.Cluster.Spec.Nodes)},
		{"spec.version", validate.Version(file.Cluster.Spec.Version)},
	} {
		if check.err != nil {
			return nil, fmt.Errorf("%s: %s: %s", o.file, check.field, check.err.Error())
		}
	}
	return file, nil
}

func readClusterFile(ctx context.Context, a *app.App, path string) (*clusterfile.File, error) {
	if path == "-" {
		text, err := a.ReadAllStdin(ctx, clusterfile.MaxSize)
		if err != nil {
			return nil, err
		}
		return clusterfile.Read("standard input", strings.NewReader(text))
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the Cluster file: %w", err)
	}
	defer f.Close()
	return clusterfile.Read(path, f)
}

func up(ctx context.Context, a *app.App, o *upOptions, file *clusterfile.File) error {
	start := time.Now()
	want := file.Cluster
	unwritable := kubecontext.Check(a, want.Name)
	if unwritable != nil && a.IsRoot {
		return unwritable
	}
	// Without root, Ensure starts nothing, and its error takes precedence.
	c, err := localservice.Ensure(ctx, a, o.serve, want.Spec)
	if err = cmp.Or(err, unwritable); err != nil {
		return err
	}
	cluster, err := ensureCluster(ctx, a, c, o, file)
	if err == nil && cluster.Spec.Stopped && !want.Spec.Stopped {
		cluster, err = ensureStarted(ctx, a, c, cluster)
	}
	if err != nil {
		return err
	}
	// The service changes spec.version itself when an upgrade finishes.
	o.wait.RequestedFields = slices.DeleteFunc(slices.Clone(file.Given), func(path string) bool { return path == "spec.version" })
	cluster, merged, err := clusterops.AwaitAndSaveContext(ctx, a, c, cluster, &o.wait, true)
	if err != nil {
		return err
	}
	if !o.wait.NoWait {
		a.Report.Linef("Done in %.1fs", time.Since(start).Seconds())
	}
	if err := clusterops.PrintResult(a, cluster, merged, &o.wait); err != nil || o.wait.Format.JSON() || merged.Path == "" {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "\nTry next:\n  %s\n", strings.Join(nextCommands(a, cluster), "\n  "))
	return err
}

func nextCommands(a *app.App, cluster *v1.Cluster) []string {
	kubectl := "kubectl"
	if _, err := exec.LookPath(kubectl); err != nil {
		kubectl = "wetdock kubectl"
	}
	if cluster.Status.Nodes == 0 || cluster.Spec.Network.CNI == v1.CNINone {
		return []string{kubectl + " get namespaces", a.CommandLine("cluster status %s", cluster.Name)}
	}
	return []string{
		kubectl + " get nodes",
		kubectl + " run hello --image=wetdock.local/hello:1 && " + kubectl + " wait --for=condition=Ready pod/hello",
		kubectl + " exec hello -- hello",
	}
}
