package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/upgrade"
)

const (
	removedAnnotation = "k8s.io/removed-release"
	maxCalls          = 1000
)

// DeprecatedCalls lists the distinct calls in an API server's log to APIs whose removal is planned.
func DeprecatedCalls(ctx context.Context, source Source, since time.Time) ([]upgrade.Call, error) {
	calls := map[upgrade.Call]bool{}
	err := source(ctx, &lineWriter{ctx: ctx, each: func(line []byte) {
		var e struct {
			RequestReceivedTimestamp time.Time
			User                     struct{ Username string }
			UserAgent                string
			ObjectRef                struct{ APIGroup, APIVersion, Resource string }
			Annotations              map[string]string
		}
		if len(calls) >= maxCalls || !bytes.Contains(line, []byte(removedAnnotation)) ||
			json.Unmarshal(line, &e) != nil || e.RequestReceivedTimestamp.Before(since) {
			return
		}
		program, _, _ := strings.Cut(e.UserAgent, " ")
		calls[upgrade.Call{
			API:       upgrade.APIName(e.ObjectRef.APIGroup, e.ObjectRef.APIVersion, e.ObjectRef.Resource),
			RemovedIn: e.Annotations[removedAnnotation],
			User:      Truncate(e.User.Username), Program: Truncate(program),
		}] = true
	}})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return slices.Collect(maps.Keys(calls)), err
}
