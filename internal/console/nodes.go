//go:build linux

package console

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire"
)

type nodesPage struct {
	Machines []v1.Machine
	Pager    pager
	// Loss is what a change in their number would destroy.
	Loss  string
	Token wire.TokenInfo
}

func (v *visit) machines() ([]v1.Machine, error) {
	return v.console.Records.Machines(v.ctx, v.Cluster.Status.ID)
}

func (v *visit) nodes() error { return v.showNodes(http.StatusOK, nodesPage{}) }

func (v *visit) showNodes(status int, page nodesPage) error {
	machines, err := v.machines()
	if err != nil {
		return err
	}
	page.Machines, page.Pager = paginate(machines, form{Values: v.r.URL.Query()})
	v.Form.suggest("nodes", v.Cluster.Spec.Nodes)
	return v.show(status, "nodes", "Nodes of "+v.Cluster.Name, page)
}

func (v *visit) join() error {
	var page nodesPage
	if err := v.call(wire.RouteCreateToken, wire.TokenRequest{}, &page.Token, v.Project, v.Cluster.Name); err != nil {
		return v.showNodes(v.blame(err), page)
	}
	return v.showNodes(http.StatusOK, page)
}

func (v *visit) connect() error {
	return v.show(http.StatusOK, "connect", "Connect to "+v.Cluster.Name, nil)
}

func (v *visit) adminKubeconfig() error {
	var secret corev1.Secret
	if err := v.console.API.Get(v.ctx, v.key(v.Cluster.KubeconfigSecret()), &secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	if len(secret.Data[v1.KubeconfigKey]) == 0 {
		return refuse(http.StatusConflict, "This cluster has no kubeconfig yet. It gets one with its control plane.")
	}
	return v.download(v.Cluster.Name+"-admin.kubeconfig", secret.Data[v1.KubeconfigKey])
}

func (v *visit) download(name string, content []byte) error {
	v.w.Header().Set("Content-Type", "application/yaml")
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	_, _ = v.w.Write(content) // The browser may be gone.
	return nil
}

const (
	logLines = "200"
	maxLog   = 1 << 20
)

type logsPage struct {
	Machines []v1.Machine
	Lines    []string
}

func (v *visit) logs() error {
	machines, err := v.machines()
	if err != nil {
		return err
	}
	v.Form.Set("of", cmp.Or(v.Form.Get("of"), "kube-apiserver"))
	component, node, _ := strings.Cut(v.Form.Get("of"), "@")
	page := logsPage{Machines: machines}
	answer, err := v.ask(wire.RouteLogs, url.Values{"component": {component}, "node": {node}, "lines": {logLines}}, nil, v.Project, v.Cluster.Name)
	if err != nil {
		v.blame(err)
	} else {
		defer answer.Close()
		text, _ := io.ReadAll(io.LimitReader(answer, maxLog)) // It is in memory.
		page.Lines = strings.FieldsFunc(strings.ToValidUTF8(string(text), "�"), func(r rune) bool { return r == '\n' })
	}
	return v.show(http.StatusOK, "logs", "Logs of "+v.Cluster.Name, page)
}
