//go:build linux

package cli

import (
	"context"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func (*fakeHost) Rebuild(context.Context, RebuildOptions) error { return nil }

func TestARebuildSucceedsOnlyWhenEveryClusterServes(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.addCluster("web")
	rebuild := []string{"backup", "rebuild", "default", "--key", w.file("key")}

	w.advance("default/web", append(done(1), condition.Stalled(v1.ConditionControlPlaneReady, v1.ReasonDataLost, "its etcd is gone"))...)
	w.start(rebuild...).exits(exitFailed, "cluster web is stalled", "its etcd is gone", "no need to rebuild again").printsOnly("")

	w.advance("default/web", done(5)...)
	w.start(rebuild...).exits(0).prints("The service is rebuilt, with 2 clusters")
}
