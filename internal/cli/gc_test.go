//go:build linux

package cli

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestGC(t *testing.T) {
	w := newWorld(t)
	var orphan *userapi.Orphan
	w.endpoint.HandleFunc(userapi.RouteGC, func(out http.ResponseWriter, r *http.Request) {
		var garbage userapi.Garbage
		if query := r.URL.Query(); orphan != nil {
			orphan.Removed = !query.Has("dry-run") && orphan.Error == "" && (!orphan.Doubtful || query.Has("all"))
			garbage.Items = []userapi.Orphan{*orphan}
		}
		_ = json.NewEncoder(out).Encode(garbage)
	})
	w.start("gc").exits(0, "Nothing is left over").printsOnly("")
	w.start("gc", "-o", "json").exits(0).prints(`{ "items": [] }`)

	orphan = &userapi.Orphan{Kind: "folder", Name: "/x", Owner: "cluster a"}
	w.start("gc", "--dry-run").exits(0).prints("folder /x cluster a would be removed")
	w.start("gc").exits(0).prints("folder /x cluster a removed")
	orphan.Doubtful = true
	w.start("gc").exits(exitUsage, "never known", "add --yes").prints("kept until you confirm")
	w.start("gc", "--yes").exits(0).prints("cluster a removed")
	orphan.Error = "busy"
	w.start("gc", "--yes").exits(exitFailed, "not all").prints("not removed: busy")
}
