//go:build linux

package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// action describes how the console offers a type of operation.
type action struct {
	Type        v1.OperationType
	Verb, About string
	// Destructive requires the user to type the cluster's name.
	Destructive bool
}

func actionOf(name string) (action, bool) {
	a, ok := map[string]action{
		"upgrade": {v1.OperationUpgrade, "Upgrade", "The control plane goes first, and then the nodes, one at a time. Kubernetes cannot be downgraded.", false},
		"stop":    {v1.OperationStop, "Stop", "The control plane and the local nodes end, and so do their pods. Data and addresses are kept.", false},
		"start":   {v1.OperationStart, "Start", "The control plane and the local nodes come back with their data and addresses.", false},
		"restore": {v1.OperationRestore, "Restore", "The cluster's objects go back to what the backup holds. Its present objects are backed up first, if they can be read.", true},
		"rotate":  {v1.OperationRotate, "Rotate credentials of", "The cluster gets new keys. Kubeconfigs that were handed out before stop working.", true},
	}[name]
	return a, ok
}

type planPage struct {
	action
	Name string
	Plan userapi.Plan
	// Planned is true if there is a plan that the user can start.
	Planned bool
	// BackupUID ties a restore's form to the backup that was shown.
	BackupUID types.UID
	// Versions lists the available upgrade targets, newest first.
	Versions []string
}

// Override returns the name of the override that lets an operation proceed despite a failed check, or "".
func (planPage) Override(c userapi.Check) string {
	if name := v1.Override(strings.ToLower(strings.ReplaceAll(c.Name, " ", "-"))); !c.Passed && slices.Contains(v1.Overrides(), name) {
		return string(name)
	}
	return ""
}

// ToneOf returns the tone for a check's result.
func (planPage) ToneOf(c userapi.Check) tone {
	switch {
	case c.Passed:
		return good
	case c.Ignored:
		return warn
	}
	return bad
}

func (v *pageView) operationRequest() (action, userapi.OperationRequest, error) {
	a, ok := actionOf(v.r.PathValue("operation"))
	if !ok {
		return a, userapi.OperationRequest{}, refuse(http.StatusNotFound, "There is no such operation.")
	}
	return a, userapi.OperationRequest{
		Type: string(a.Type), Version: v.Form.Get("version"), Ignore: v.Form.Values["ignore"], Backup: v.Form.Get("backup"),
	}, nil
}

func (v *pageView) planPage() error { return v.showPlan(http.StatusOK) }

// showPlan shows what an operation would do and what was checked, and changes nothing.
func (v *pageView) showPlan(status int) error {
	a, req, err := v.operationRequest()
	if err != nil {
		return err
	}
	page := planPage{action: a, Name: v.r.PathValue("operation")}
	if a.Type == v1.OperationRestore {
		b, err := v.restorable()
		if err != nil {
			return err
		}
		page.BackupUID = b.UID
	}
	if a.Type == v1.OperationUpgrade {
		choices, err := v.versionChoices()
		if err != nil {
			return err
		}
		page.Versions = choices.newerThan(v.Cluster.Status.Version)
		if req.Version == "" && len(page.Versions) > 0 {
			req.Version = page.Versions[len(page.Versions)-1]
			v.Form.Set("version", req.Version)
		}
	}
	req.DryRun = true
	if a.Type != v1.OperationUpgrade || req.Version != "" {
		if err := v.call(userapi.RouteOperate, req, &page.Plan, v.Project, v.Cluster.Name); err != nil {
			v.addFormError(err)
		} else {
			page.Planned = true
		}
	}
	return v.show(status, "plan", a.Verb+" "+v.Cluster.Name, page)
}

func (v *pageView) operate() error {
	a, req, err := v.operationRequest()
	if err != nil {
		return err
	}
	if a.Destructive {
		v.Form.confirm(v.Cluster.Name)
	}
	if a.Type == v1.OperationRestore && !v.Form.Failed() {
		b, err := v.restorable()
		if err != nil {
			return err
		}
		if v.Form.Has("uid") && types.UID(v.Form.Get("uid")) != b.UID {
			v.Form.Problem = "Another backup has this name now, so nothing was restored. Confirm again to restore that one."
		}
	}
	if !v.Form.Failed() {
		err = v.call(userapi.RouteOperate, req, &userapi.Plan{}, v.Project, v.Cluster.Name)
		if err == nil {
			return v.redirect(v.ClusterPath())
		}
	}
	return v.showPlan(v.addFormError(err))
}

type operationRow struct {
	v1.Operation
	Cluster string
}

type operationsPage struct {
	Rows  []operationRow
	Pager pager
}

// operations lists the operations of the cluster or, without a cluster, of the project.
func (v *pageView) operations() (err error) {
	var clusters []v1.Cluster
	if v.Cluster != nil {
		clusters = append(clusters, *v.Cluster)
	} else if clusters, err = v.allClusters(); err != nil {
		return err
	}
	var page operationsPage
	for i := range clusters {
		for _, op := range clusters[i].Status.Operations {
			page.Rows = append(page.Rows, operationRow{op, clusters[i].Name})
		}
	}
	slices.SortFunc(page.Rows, func(a, b operationRow) int {
		return cmp.Or(b.Started.Compare(a.Started.Time), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(b.Serial, a.Serial))
	})
	page.Rows, page.Pager = paginate(page.Rows, v.Form)
	return v.show(http.StatusOK, "operations", "Operations", page)
}
