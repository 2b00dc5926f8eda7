//go:build linux

package console

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	logLines = "200"
	maxLog   = 1 << 20
)

type logsPage struct {
	Machines []v1.Machine
	Lines    []string
}

func (v *pageView) logs() error {
	machines, err := v.machines()
	if err != nil {
		return err
	}
	v.Form.Set("of", cmp.Or(v.Form.Get("of"), "kube-apiserver"))
	component, node, _ := strings.Cut(v.Form.Get("of"), "@")
	page := logsPage{Machines: machines}
	query := url.Values{"component": {component}, "node": {node}, "lines": {logLines}}
	response, err := v.callStream(userapi.RouteLogs, query, nil, v.Project, v.Cluster.Name)
	if err != nil {
		v.addFormError(err)
	} else {
		defer response.Close()
		text, _ := io.ReadAll(io.LimitReader(response, maxLog)) // The response is already in memory.
		page.Lines = strings.FieldsFunc(strings.ToValidUTF8(string(text), "�"), func(r rune) bool { return r == '\n' })
	}
	return v.show(http.StatusOK, "logs", "Logs of "+v.Cluster.Name, page)
}
