package doctorcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/localservice"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/supportbundle"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	// datedBundle is the value of --bundle without a file name.
	datedBundle = "wetdock-bundle-TIME.tar.gz"
	bundleLines = 2000
	// fetchTimeout keeps one unresponsive machine from delaying the rest.
	fetchTimeout = 30 * time.Second
)

// collector fills a support bundle. It uses the caller's own permissions, so a tenant gets only what they may read.
type collector struct {
	*supportbundle.Writer
	c       *client.Client
	fetches errgroup.Group
}

func doctorBundle(ctx context.Context, a *app.App, t *target, file string, args []string) error {
	if len(args) > 0 {
		return clierr.Usagef("a bundle does not take object names; to name its file, write --bundle=%s", output.ShellQuote(args[0]))
	}
	if err := t.check(); err != nil {
		return err
	}
	if file == datedBundle {
		file = "wetdock-bundle-" + time.Now().UTC().Format("20060102-150405") + ".tar.gz"
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; name another file with --bundle=FILE", err)
	}
	a.Report.Linef("Collecting the logs and status of project %s", a.Project)
	b := &collector{Writer: supportbundle.NewWriter(f)}
	b.fetches.SetLimit(4)
	b.c, err = a.Connect()
	if err == nil {
		err = b.collectProject(ctx)
	}
	if err != nil {
		b.Add("project", nil, err)
		b.collectLocalLog()
	}
	b.Add("version.txt", []byte(a.Version+"\n"), nil)
	bounded, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	report, err := diagnoseOnce(bounded, a, t, nil)
	for i := range report.Findings {
		report.Findings[i].Evidence = nil // Evidence quotes pod logs, whose secrets the redactor does not know.
	}
	b.AddJSON("findings.json", report, err)

	summary, err := b.Close()
	if err = errors.Join(err, f.Close(), ctx.Err(), a.User.Chown(file)); err != nil {
		return errors.Join(err, os.Remove(file))
	}
	if t.output.JSON() {
		return output.JSON(a.Stdout, struct {
			Path string `json:"path"`
			supportbundle.Summary
		}{file, summary})
	}
	if len(summary.Missing) > 0 {
		a.Report.Warn(output.Count(len(summary.Missing), "part") + " could not be collected; bundle.json says why")
	}
	_, err = fmt.Fprintln(a.Stdout,
		output.Printable(fmt.Sprintf("Wrote %s, with %s. Secrets are removed where they can be recognized: review it before you share it.",
			file, output.Count(summary.Files, "file"))))
	return err
}

func (b *collector) collectProject(ctx context.Context) error {
	clusters, err := b.c.Clusters(ctx)
	if err != nil {
		return err
	}
	var secrets corev1.SecretList
	_ = b.c.ListInProject(ctx, &secrets) // Without access to Secrets, only the patterns redact them.
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			if key != corev1.BasicAuthUsernameKey && key != corev1.ServiceAccountNamespaceKey {
				b.Hide(value)
			}
		}
	}
	info, infoErr := b.c.Info(ctx)
	b.AddJSON("service/version.json", info, infoErr)
	var machines v1.MachineList
	for name, list := range map[string]kube.ObjectList{
		"clusters": &v1.ClusterList{}, "machines": &machines, "loadbalancers": &v1.LoadBalancerList{},
		"firewallrules": &v1.FirewallRuleList{}, "backups": &v1.BackupList{}, "nodepools": &v1.NodePoolList{},
	} {
		b.AddJSON("project/"+name+".json", list, b.c.ListInProject(ctx, list))
	}
	if infoErr != nil {
		b.collectLocalLog() // The management API outlives the service, but logs are only available through the service.
		return nil          //nolint:nilerr // The bundle contains the error.
	}
	b.collectService(ctx, info)
	for i := range clusters {
		b.componentLogs(ctx, clusters[i].Name, "", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd", "gateway", "router")
	}
	for i := range machines.Items {
		b.componentLogs(ctx, machines.Items[i].Spec.Cluster, machines.Items[i].Spec.NodeName, "agent", "kubelet", "kube-proxy", "containerd")
	}
	return b.fetches.Wait()
}

func (b *collector) collectService(ctx context.Context, info userapi.ServiceInfo) {
	b.fetch(ctx, "service/metrics.txt", b.c.ServiceMetrics)
	components := []string{userapi.ServiceLog, "kube-apiserver", "etcd", "gateway"}
	if info.Installation {
		components = []string{installation.Service, installation.FrontDoor, installation.Store, installation.Edge}
	}
	for _, component := range components {
		b.fetch(ctx, "service/"+component+".log", func(ctx context.Context) (io.ReadCloser, error) {
			return b.c.ServiceLogs(ctx, component, bundleLines)
		})
	}
}

// componentLogs collects the metrics and logs of a node or, if node is empty, of the control plane.
func (b *collector) componentLogs(ctx context.Context, cluster, node string, components ...string) {
	dir := path.Join("clusters", cluster, node)
	b.fetch(ctx, dir+"/metrics.txt", func(ctx context.Context) (io.ReadCloser, error) { return b.c.Metrics(ctx, cluster, node) })
	for _, component := range components {
		b.fetch(ctx, dir+"/"+component+".log", func(ctx context.Context) (io.ReadCloser, error) {
			return b.c.Logs(ctx, cluster, client.LogQuery{Component: component, Node: node, Lines: bundleLines})
		})
	}
}

func (b *collector) fetch(ctx context.Context, name string, open func(context.Context) (io.ReadCloser, error)) {
	b.fetches.Go(func() error {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		body, err := open(ctx)
		b.AddStream(name, body, err)
		return nil
	})
}

// collectLocalLog reads the log file of a service that does not answer, which is when its last lines matter most.
func (b *collector) collectLocalLog() {
	h, _ := localservice.Home()
	f, err := os.Open(filepath.Join(h.Logs(), userapi.ServiceLog+".log"))
	if err == nil {
		_, _ = f.Seek(-supportbundle.MaxFile, io.SeekEnd) // A shorter file is read from its start.
	}
	b.AddStream("service/service.log", f, err)
}
