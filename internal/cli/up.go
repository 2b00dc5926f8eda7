package cli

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
	"github.com/wetdock/wetdock/internal/wire/clusterfile"
)

const (
	defaultCluster = "dev"
	defaultUpNodes = 2
)

type upOptions struct {
	file  string
	spec  specFlags
	wait  waitFlags
	serve ServeOptions
}

func (a *App) upCommand() *cobra.Command {
	var o upOptions
	cmd := &cobra.Command{
		Use:   "up [NAME]",
		Short: "Start the service and a cluster, and point kubectl at it",
		Long: `Start the service in the background if none runs, create the cluster (default: dev) if it is absent,
wait until it is ready, and make wetdock-NAME the current context. Run again, it changes nothing.

With -f, the file's Cluster is applied even if the cluster exists. Fields that the file has never set keep their values,
and one that you remove from it returns to its default. A change that weakens a safeguard needs a yes.`,
		Example: `  sudo wetdock up
  sudo wetdock up ci --nodes 1 --version 1.33
  sudo wetdock up -f cluster.yaml`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			want, err := a.wanted(cmd, &o, args)
			if err != nil {
				return err
			}
			return a.up(cmd.Context(), &o, want)
		},
	}
	cmd.Flags().StringVarP(&o.file, "file", "f", "", "a `FILE` with a Cluster and its Secrets, or - for standard input")
	o.spec.addTo(cmd, defaultUpNodes)
	o.wait.addTo(cmd)
	cmd.Flags().BoolVarP(&o.wait.yes, "yes", "y", false, "do not ask before the file weakens a safeguard, or takes away nodes that have volumes")
	o.serve.addTo(cmd)
	return cmd
}

// wanted reads what up is to make, from its arguments or its file.
func (a *App) wanted(cmd *cobra.Command, o *upOptions, args []string) (*clusterfile.File, error) {
	if !cmd.Flags().Changed("file") {
		name := append(args, defaultCluster)[0]
		if strings.HasSuffix(name, ".yaml") || strings.HasSuffix(name, ".yml") || strings.HasSuffix(name, ".json") {
			return nil, usagef("to read a file, write: wetdock up -f %s", shellQuote(name))
		}
		cluster, err := o.spec.cluster(name)
		return &clusterfile.File{Cluster: cluster}, err
	}
	if len(args) > 0 {
		return nil, usagef("give NAME or -f, not both: the file names the cluster")
	}
	file, err := a.readClusterFile(cmd.Context(), o.file)
	if err != nil {
		return nil, err
	}
	if project := file.Cluster.Namespace; project != "" {
		if cmd.Flags().Changed("project") && project != a.project {
			return nil, usagef("--project is %s, but %s puts the cluster in %s; leave out one of them", a.project, o.file, project)
		}
		a.project = project
	}
	if err := o.spec.override(&file.Cluster.Spec); err != nil {
		return nil, err
	}
	file.Given = append(file.Given, o.spec.paths()...)
	for _, check := range []struct {
		field string
		err   error
	}{
		{"metadata.name", checkName("cluster", file.Cluster.Name, maxClusterName)},
		{"metadata.namespace", checkName("project", a.project, maxLabel)},
		{"spec.nodes", checkNodes(file.Cluster.Spec.Nodes)},
		{"spec.version", checkVersion(file.Cluster.Spec.Version)},
	} {
		if check.err != nil {
			return nil, fmt.Errorf("%s: %s: %s", o.file, check.field, check.err.Error())
		}
	}
	return file, nil
}

func (a *App) readClusterFile(ctx context.Context, path string) (*clusterfile.File, error) {
	if path == "-" {
		text, err := a.readAllStdin(ctx, clusterfile.MaxSize)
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

func (a *App) up(ctx context.Context, o *upOptions, file *clusterfile.File) error {
	start, want := time.Now(), file.Cluster
	unwritable := a.checkKubeconfig(want.Name)
	if unwritable != nil && a.Root {
		return unwritable
	}
	// Without root this starts nothing, and its refusal comes first.
	c, err := a.ensureService(ctx, o.serve, want.Spec)
	if err = cmp.Or(err, unwritable); err != nil {
		return err
	}
	cluster, err := a.ensureCluster(ctx, c, o, file)
	if err == nil && cluster.Spec.Stopped && !want.Spec.Stopped {
		cluster, err = a.ensureStarted(ctx, c, cluster)
	}
	if err != nil {
		return err
	}
	// The service edits the version itself, as an upgrade ends.
	o.wait.asked = slices.DeleteFunc(slices.Clone(file.Given), func(path string) bool { return path == "spec.version" })
	cluster, merged, err := a.deliver(ctx, c, cluster, &o.wait, true)
	if err != nil {
		return err
	}
	if !o.wait.noWait {
		a.report.linef("Done in %.1fs", time.Since(start).Seconds())
	}
	if err := a.printResult(cluster, merged, &o.wait); err != nil || o.wait.format.json() || merged.Path == "" {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "\nTry next:\n  %s\n", strings.Join(a.nextCommands(cluster), "\n  "))
	return err
}

func (a *App) nextCommands(cluster *v1.Cluster) []string {
	kubectl := "kubectl"
	if _, err := exec.LookPath(kubectl); err != nil {
		kubectl = "wetdock kubectl"
	}
	if cluster.Status.Nodes == 0 || cluster.Spec.Network.CNI == v1.CNINone {
		return []string{kubectl + " get namespaces", a.command("cluster status %s", cluster.Name)}
	}
	return []string{
		kubectl + " get nodes",
		kubectl + " run hello --image=wetdock.local/hello:1 && " + kubectl + " wait --for=condition=Ready pod/hello",
		kubectl + " exec hello -- hello",
	}
}
