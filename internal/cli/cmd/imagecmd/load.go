package imagecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
)

func newLoadCommand(a *app.App) *cobra.Command {
	var timeout cliflag.Duration
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:   "load CLUSTER FILE|-|NAME...",
		Short: "Put images on every node of a cluster",
		Long: `Put images on every node of a cluster, including nodes that come later. Each argument is a Docker or OCI
archive, - for one on standard input, or the name of an image in Docker or Podman.`,
		Example: `  wetdock image load dev shop:1
  docker save shop:1 | wetdock image load dev -`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return a.CompleteCluster(cmd, args, prefix)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return loadImages(cmd.Context(), a, args[0], args[1:], timeout, f.JSON())
		},
	}
	timeout.AddAsTimeout(cmd)
	f.AddTo(cmd)
	return cmd
}

func loadImages(ctx context.Context, a *app.App, name string, sources []string, timeout cliflag.Duration, asJSON bool) error {
	if i := slices.Index(sources, "-"); i >= 0 && slices.Contains(sources[i+1:], "-") {
		return clierr.Usagef("standard input holds one archive; give - only once")
	}
	c, cluster, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	var loaded []v1.Image
	for _, source := range sources {
		image, err := upload(ctx, a, c, cluster.Name, source)
		if err != nil {
			return err
		}
		imported, err := awaitImage(ctx, a, c, cluster, image, timeout)
		if err != nil {
			return err
		}
		if len(imported.offline) > 0 {
			a.Report.Warn("not connected, and will get it on their return: " + strings.Join(imported.offline, ", "))
		}
		image.Pending = imported.done == 0
		loaded = append(loaded, image)
		switch {
		case asJSON:
		case image.Pending:
			fmt.Fprintf(a.Stdout, "Stored %s for cluster %s. Each node imports it when it connects.\n",
				clusterstatus.ImageName(image), cluster.Name)
		default:
			fmt.Fprintf(a.Stdout, "Loaded %s on %s of cluster %s.\n",
				clusterstatus.ImageName(image), output.Count(imported.done, "node"), cluster.Name)
		}
	}
	if asJSON {
		return output.Items(a.Stdout, loaded)
	}
	return nil
}

func upload(ctx context.Context, a *app.App, c *client.Client, cluster, source string) (v1.Image, error) {
	start := time.Now()
	archive, err := images.Open(ctx, source, a.Stdin)
	if err != nil {
		return v1.Image{}, err
	}
	defer archive.Close()
	if source == "-" {
		source = "standard input"
	}
	a.Report.Linef("Loading %s", source)
	image, err := c.LoadImage(ctx, cluster, &uploadProgress{from: archive, report: a.Report, shown: start})
	if err != nil {
		return image, fmt.Errorf("load %s: %w", source, err)
	}
	a.Report.Step("upload", start, mebibytes(image.Size))
	return image, nil
}

// uploadProgress shows how much of an upload is sent.
type uploadProgress struct {
	from   io.Reader
	report *progress.Reporter
	sent   int64
	shown  time.Time
}

func (m *uploadProgress) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	m.sent += int64(n)
	if time.Since(m.shown) > time.Second {
		m.shown = time.Now()
		m.report.Pending("upload: " + mebibytes(m.sent))
	}
	return n, err
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

// awaitImage returns once every connected node has tried to import the archive, and the cluster's status shows the result.
func awaitImage(
	ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, image v1.Image, timeout cliflag.Duration,
) (s importProgress, err error) {
	goal := "the nodes to import " + clusterstatus.ImageName(image)
	check := a.CommandLine("node list %s", cluster.Name)
	err = a.Report.Await(ctx, timeout, goal, check, func(ctx context.Context, w *progress.Waiter) error {
		// The machines and the cluster change independently, so each poll reads both.
		return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			machines, errMachines := c.Machines(ctx, cluster.Name)
			now, errCluster := c.Cluster(ctx, cluster.Name)
			if _, gone := errors.AsType[*client.NotFoundError](errCluster); gone {
				return false, fmt.Errorf("cluster %s was deleted meanwhile", cluster.Name)
			}
			if err := cmp.Or(errMachines, errCluster); err != nil {
				w.ShowRetry(err)
				return false, ctx.Err()
			}
			earlier := s.failures // Nodes stop reporting a failure once the archive is dropped.
			s = importProgressOf(machines, image)
			if len(s.failures) == 0 {
				s.failures = earlier
			}
			if len(s.pending) > 0 {
				w.Show("importing on " + strings.Join(s.pending, ", "))
			}
			return s.result(image, now.Status.Images)
		})
	})
	return s, err
}

// result reports whether a load has finished, and returns an error if it failed.
func (s importProgress) result(image v1.Image, listed []v1.Image) (over bool, err error) {
	i := slices.IndexFunc(listed, func(other v1.Image) bool { return other.SHA256 == image.SHA256 })
	switch {
	case i >= 0 && (len(s.pending) > 0 || listed[i].Pending && s.done+len(s.failures) > 0):
		return false, nil
	case len(s.failures) > 0:
		return true, fmt.Errorf("%s could not be imported\n%s", clusterstatus.ImageName(image), strings.Join(s.failures, "\n"))
	case i < 0:
		return true, fmt.Errorf("%s is not loaded: no node could import it, or a later load has replaced it; the nodes' agent logs say which",
			clusterstatus.ImageName(image))
	}
	return true, nil
}

// importProgress is the state of one archive's import on a cluster's nodes.
type importProgress struct {
	done                       int
	pending, offline, failures []string
}

func importProgressOf(machines []v1.Machine, image v1.Image) (s importProgress) {
	for _, m := range machines {
		imported, failure, retrying := m.Status.Agent.ImportResult(image)
		switch node := m.Spec.NodeName; {
		case m.DeletionTimestamp != nil:
		case imported:
			s.done++
		case m.Status.Tunnel == nil:
			s.offline = append(s.offline, node)
		case retrying:
			s.pending = append(s.pending, node+" ("+output.OneLine(failure)+")")
		case failure != "":
			s.failures = append(s.failures, "on "+node+": "+output.OneLine(failure))
		default:
			s.pending = append(s.pending, node)
		}
	}
	return s
}
