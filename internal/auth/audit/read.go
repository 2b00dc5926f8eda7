package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxLine is far above the size of any legitimate entry. Longer lines are skipped.
const maxLine = 4 << 20

// Source writes a whole log, oldest line first.
type Source func(context.Context, io.Writer) error

// Query selects entries. A zero field matches everything.
type Query struct {
	Project string
	// Since keeps a project from reading the entries of an earlier project with the same name.
	Since time.Time
	User  string
	// Routine includes what Kubernetes' own controllers do.
	Routine bool
	Lines   int
}

func (q Query) matches(e userapi.AuditEntry) bool {
	if !q.Routine && q.User == "" && e.By == "" && strings.HasPrefix(e.User, "system:serviceaccount:kube-system:") {
		return false
	}
	own := e.Namespace == q.Project || e.Namespace == "" && strings.TrimSuffix(e.Resource, "/status") == "projects" && e.Name == q.Project
	return (q.Project == "" || own) && !e.Time.Before(q.Since) && (q.User == "" || e.User == q.User || e.By == q.User)
}

// Read merges the last entries that match the query. Its memory use depends on their number, not on the size of the logs.
func Read(ctx context.Context, q Query, sources ...Source) ([]userapi.AuditEntry, error) {
	entries := []userapi.AuditEntry{}
	trim := func() {
		slices.SortStableFunc(entries, func(a, b userapi.AuditEntry) int { return a.Time.Compare(b.Time) })
		entries = slices.Delete(entries, 0, max(0, len(entries)-q.Lines))
	}
	for _, source := range sources {
		err := source(ctx, &lineWriter{ctx: ctx, each: func(line []byte) {
			if !bytes.Contains(line, []byte(q.Project)) {
				return
			}
			if e, ok := parse(line); ok && q.matches(e) {
				entries = append(entries, e)
				if len(entries) > 2*q.Lines {
					trim()
				}
			}
		}})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	trim()
	return entries, nil
}

// event holds the relevant fields of a line in Kubernetes' audit log.
type event struct {
	Kind, Stage              string
	Verb, RequestURI         string
	RequestReceivedTimestamp time.Time
	User, ImpersonatedUser   struct{ Username string }
	ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
}

// parse reads a line of either kind of log. It rejects a line that a crash has truncated.
func parse(line []byte) (userapi.AuditEntry, bool) {
	if bytes.HasPrefix(line, []byte(`{"format":`)) {
		var s storedEntry
		err := json.Unmarshal(line, &s)
		return s.AuditEntry, err == nil && s.Format == format
	}
	var ev event
	if json.Unmarshal(line, &ev) != nil || ev.Kind != "Event" {
		return userapi.AuditEntry{}, false
	}
	// The query is left out, since an exec request's query holds its command.
	path, query, _ := strings.Cut(ev.RequestURI, "?")
	object := ev.ObjectRef
	e := userapi.AuditEntry{
		Time: ev.RequestReceivedTimestamp, User: Truncate(ev.User.Username), Verb: Truncate(ev.Verb), Code: ev.ResponseStatus.Code,
		Resource:  Truncate(cmp.Or(strings.Trim(object.Resource+"/"+object.Subresource, "/"), path)),
		Namespace: Truncate(object.Namespace), Name: Truncate(object.Name),
	}
	if ev.Stage == "ResponseStarted" {
		e.Detail = "started"
	}
	if as := ev.ImpersonatedUser.Username; as != "" {
		e.User, e.By = Truncate(as), e.User
	}
	// A deletion reads its options from its body, if it has one, so its query is not reliable.
	if slices.Contains([]string{"create", "update", "patch"}, e.Verb) &&
		object.Subresource == "" && slices.Contains(strings.Split(query, "&"), "dryRun=All") {
		e.Detail = "dry run"
	}
	return e, true
}

// Truncate limits the length of a client-supplied string.
func Truncate(text string) string {
	const maxLength = 253
	if len(text) <= maxLength {
		return text
	}
	return strings.ToValidUTF8(text[:maxLength], "") + "…"
}

type lineWriter struct {
	ctx     context.Context
	each    func(line []byte)
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(w.pending) < maxLine {
			w.pending = append(w.pending, piece...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			w.each(w.pending)
			w.pending = w.pending[:0]
		}
	}
	return len(p), w.ctx.Err()
}
