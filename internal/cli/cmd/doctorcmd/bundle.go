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
	// datedBundle is what --bundle means without a name.
	datedBundle = "wetdock-bundle-TIME.tar.gz"
	bundleLines = 2000
	// fileTime keeps one machine that does not answer from holding up the rest.
	fileTime = 30 * time.Second
)

// collection is a bundle in the making. It asks with the caller's own rights, so a tenant gets only what they may read.
type collection struct {
	*supportbundle.Writer
	c       *client.Client
	fetches errgroup.Group
}

func doctorBundle(ctx context.Context, a *app.App, t *target, file string, args []string) error {
	if len(args) > 0 {
		return clierr.Usagef("a bundle is of no single object; to name its file, write --bundle=%s", output.ShellQuote(args[0]))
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
	b := &collection{Writer: supportbundle.NewWriter(f)}
	b.fetches.SetLimit(4)
	if b.c, err = a.Connect(); err == nil {
		err = b.project(ctx)
	}
	if err != nil {
		b.Add("project", nil, err)
		b.localLog()
	}
	b.Add("version.txt", []byte(a.Version+"\n"), nil)
	bounded, cancel := context.WithTimeout(ctx, fileTime)
	defer cancel()
	report, err := examine(bounded, a, t, nil)
	for i := range report.Findings {
		report.Findings[i].Evidence = nil // It quotes pods' logs, whose secrets nothing here knows.
	}
	b.AddJSON("findings.json", report, err)

	summary, err := b.Close()
	if err = errors.Join(err, f.Close(), ctx.Err(), a.User.Give(file)); err != nil {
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
	_, err = fmt.Fprintln(a.Stdout, output.Printable(fmt.Sprintf("Wrote %s, with %s. Secrets are removed as far as they can be told: look through it before you share it.", file, output.Count(summary.Files, "file"))))
	return err
}

func (b *collection) project(ctx context.Context) error {
	clusters, err := b.c.Clusters(ctx)
	if err != nil {
		return err
	}
	var secrets corev1.SecretList
	_ = b.c.ListInProject(ctx, &secrets) // Who may not read them has only their shapes to go by.
	for _, secret := range secrets.Items {
		for key, value := range secret.Data {
			if key != corev1.BasicAuthUsernameKey && key != corev1.ServiceAccountNamespaceKey {
				b.Hide(value)
			}
		}
	}
	info, down := b.c.Info(ctx)
	b.AddJSON("service/version.json", info, down)
	var machines v1.MachineList
	for name, list := range map[string]kube.ObjectList{
		"clusters": &v1.ClusterList{}, "machines": &machines, "loadbalancers": &v1.LoadBalancerList{}, "firewallrules": &v1.FirewallRuleList{}, "backups": &v1.BackupList{},
	} {
		b.AddJSON("project/"+name+".json", list, b.c.ListInProject(ctx, list))
	}
	if down != nil {
		b.localLog() // The management API outlives the service, but the logs come through the latter.
		return nil   //nolint:nilerr // The bundle holds the failure.
	}
	b.service(ctx, info)
	for i := range clusters {
		b.programs(ctx, clusters[i].Name, "", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd", "gateway", "router")
	}
	for i := range machines.Items {
		b.programs(ctx, machines.Items[i].Spec.Cluster, machines.Items[i].Spec.NodeName, "agent", "kubelet", "kube-proxy", "containerd")
	}
	return b.fetches.Wait()
}

func (b *collection) service(ctx context.Context, info userapi.ServiceInfo) {
	b.fetch(ctx, "service/metrics.txt", b.c.ServiceMetrics)
	programs := []string{userapi.ServiceLog, "kube-apiserver", "etcd", "gateway"}
	if info.Installation {
		programs = []string{installation.Service, installation.FrontDoor, installation.Store, installation.Edge}
	}
	for _, program := range programs {
		b.fetch(ctx, "service/"+program+".log", func(ctx context.Context) (io.ReadCloser, error) { return b.c.ServiceLogs(ctx, program, bundleLines) })
	}
}

// programs collects those of a node or, if that is empty, of the control plane.
func (b *collection) programs(ctx context.Context, cluster, node string, programs ...string) {
	dir := path.Join("clusters", cluster, node)
	b.fetch(ctx, dir+"/metrics.txt", func(ctx context.Context) (io.ReadCloser, error) { return b.c.Metrics(ctx, cluster, node) })
	for _, program := range programs {
		b.fetch(ctx, dir+"/"+program+".log", func(ctx context.Context) (io.ReadCloser, error) {
			return b.c.Logs(ctx, cluster, client.LogQuery{Component: program, Node: node, Lines: bundleLines})
		})
	}
}

func (b *collection) fetch(ctx context.Context, name string, open func(context.Context) (io.ReadCloser, error)) {
	b.fetches.Go(func() error {
		ctx, cancel := context.WithTimeout(ctx, fileTime)
		defer cancel()
		body, err := open(ctx)
		b.AddStream(name, body, err)
		return nil
	})
}

// localLog is for a service that does not answer, when its last words matter most.
func (b *collection) localLog() {
	h, _ := localservice.Home()
	f, err := os.Open(filepath.Join(h.Logs(), userapi.ServiceLog+".log"))
	if err == nil {
		_, _ = f.Seek(-supportbundle.MaxFile, io.SeekEnd) // A shorter file is read from its start.
	}
	b.AddStream("service/service.log", f, err)
}
