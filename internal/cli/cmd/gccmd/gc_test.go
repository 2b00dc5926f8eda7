//go:build linux

package gccmd_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestGC(t *testing.T) {
	w := clitest.New(t)
	var orphan *userapi.Orphan
	w.Endpoint.HandleFunc(userapi.RouteGC, func(out http.ResponseWriter, r *http.Request) {
		var garbage userapi.Garbage
		if query := r.URL.Query(); orphan != nil {
			orphan.Removed = !query.Has("dry-run") && orphan.Error == "" && (!orphan.Doubtful || query.Has("all"))
			garbage.Items = []userapi.Orphan{*orphan}
		}
		_ = json.NewEncoder(out).Encode(garbage)
	})
	w.Start("gc").Exits(0, "Nothing is left over").PrintsOnly("")
	w.Start("gc", "-o", "json").Exits(0).Prints(`{ "items": [] }`)

	orphan = &userapi.Orphan{Kind: "folder", Name: "/x", Owner: "cluster a"}
	w.Start("gc", "--dry-run").Exits(0).Prints("folder /x cluster a would be removed")
	w.Start("gc").Exits(0).Prints("folder /x cluster a removed")
	orphan.Doubtful = true
	w.Start("gc").Exits(clierr.ExitUsage, "never known", "add --yes").Prints("kept until you confirm")
	w.Start("gc", "--yes").Exits(0).Prints("cluster a removed")
	orphan.Error = "busy"
	w.Start("gc", "--yes").Exits(clierr.ExitFailed, "not all").Prints("not removed: busy")
}
