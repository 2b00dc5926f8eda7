//go:build linux

package console

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
)

const perPage = 50

// pager is one page of a long list.
type pager struct {
	First, Last, Total int
	// Previous and Next are the queries of the neighboring pages, if they exist.
	Previous, Next string
}

func paginate[T any](items []T, f form) ([]T, pager) {
	number, _ := strconv.Atoi(f.Get("page")) // An invalid number means the first page.
	last := max(1, (len(items)+perPage-1)/perPage)
	number = min(max(number, 1), last)
	p := pager{First: (number-1)*perPage + 1, Last: min(number*perPage, len(items)), Total: len(items)}
	query := func(number int) string {
		values := maps.Clone(f.Values)
		values.Del("deleted")
		values.Set("page", strconv.Itoa(number))
		return "?" + values.Encode()
	}
	if number > 1 {
		p.Previous = query(number - 1)
	}
	if number < last {
		p.Next = query(number + 1)
	}
	return items[p.First-1 : p.Last], p
}

type clusterRow struct {
	*v1.Cluster
	State state
	// Findings counts the errors that were diagnosed in the cluster.
	Findings int
}

type clusterList struct {
	Rows                    []clusterRow
	Pager                   pager
	Total, Ready, Attention int
	Nodes                   int32
	Deleted                 string
}

// allClusters lists the project's clusters from the service's cache. Callers must not modify them.
func (v *pageView) allClusters() ([]v1.Cluster, error) {
	var list v1.ClusterList
	err := v.console.Management.List(v.ctx, &list, client.InNamespace(v.Project), client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func (v *pageView) clusters() error {
	all, err := v.allClusters()
	if err != nil {
		return err
	}
	page := clusterList{Total: len(all)}
	if name := v.Form.Get("deleted"); isLabel(name) && !slices.ContainsFunc(all, func(c v1.Cluster) bool { return c.Name == name }) {
		page.Deleted = name
	}
	search := strings.ToLower(v.Form.Get("q"))
	onlyAttention := v.Form.Get("show") == "attention"
	for i := range all {
		row := clusterRow{Cluster: &all[i], State: stateOf(&all[i])}
		if diagnosis, ok := v.console.Diagnosis(row.Status.ID); ok && row.State.Tone != idle {
			row.Findings = countErrors(diagnosis.Findings)
		}
		attention := row.Findings > 0 || row.State.Tone == warn || row.State.Tone == bad
		page.Nodes += row.Status.Nodes
		if attention {
			page.Attention++
		}
		if row.State.Tone == good {
			page.Ready++
		}
		if strings.Contains(row.Name, search) && (attention || !onlyAttention) {
			page.Rows = append(page.Rows, row)
		}
	}
	slices.SortFunc(page.Rows, func(a, b clusterRow) int { return strings.Compare(a.Name, b.Name) })
	page.Rows, page.Pager = paginate(page.Rows, v.Form)
	return v.show(http.StatusOK, "clusters", "Clusters", page)
}

func countErrors(findings []diagnose.Finding) (n int) {
	for i := range findings {
		if findings[i].Severity == diagnose.Error {
			n++
		}
	}
	return n
}
