package operation

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// editor returns who last wrote a field of the spec. The managed fields give the time and the tool, and the audit log gives the user.
func (r *run) editor(ctx context.Context, field string) string {
	edit, ok := lastEdit(r.cluster, field)
	if !ok {
		return "an edit of the Cluster"
	}
	// The time is truncated to seconds, and a request starts before it writes.
	from, to := edit.Time.Add(-time.Second), edit.Time.Add(time.Second)
	query := audit.Query{Project: r.cluster.Namespace, Since: from, Lines: 10000}
	entries, _ := audit.Read(ctx, query, r.ManagementAudit) // Without entries, only the field manager is named.
	return cmp.Or(soleWriter(entries, r.cluster.Name, to), "an edit") + " with " + edit.Manager
}

func lastEdit(c *v1.Cluster, field string) (metav1.ManagedFieldsEntry, bool) {
	edits := slices.DeleteFunc(slices.Clone(c.ManagedFields), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource != "" || e.Time == nil || e.FieldsV1 == nil
	})
	if len(edits) == 0 {
		return metav1.ManagedFieldsEntry{}, false
	}
	owns := func(e metav1.ManagedFieldsEntry) int {
		return bytes.Count(e.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
	}
	return slices.MaxFunc(edits, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(owns(a), owns(b)), a.Time.Compare(b.Time.Time))
	}), true
}

// soleWriter returns "" if two users wrote, rather than risk naming the wrong one.
func soleWriter(entries []userapi.AuditEntry, cluster string, before time.Time) (user string) {
	for _, e := range entries {
		wrote := slices.Contains([]string{"create", "update", "patch"}, e.Verb) && e.Code < http.StatusMultipleChoices && e.Detail == ""
		if !wrote || e.Resource != "clusters" || e.Name != cluster || !e.Time.Before(before) || e.User == wire.ServiceUser {
			continue
		}
		if user != "" && user != e.User {
			return ""
		}
		user = e.User
	}
	return user
}
