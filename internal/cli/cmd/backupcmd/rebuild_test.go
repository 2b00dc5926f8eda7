//go:build linux

package backupcmd_test

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func TestARebuildSucceedsOnlyWhenEveryClusterServes(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.AddCluster("web")
	rebuild := []string{"backup", "rebuild", "default", "--key", w.File("key")}

	w.Advance("default/web",
		append(clitest.DoneSteps(1), condition.Stalled(v1.ConditionControlPlaneReady, v1.ReasonDataLost, "its etcd is gone"))...)
	w.Start(rebuild...).Exits(clierr.ExitFailed, "cluster web is stalled", "its etcd is gone", "no need to rebuild again").PrintsOnly("")

	w.Advance("default/web", clitest.DoneSteps(5)...)
	w.Start(rebuild...).Exits(0).Prints("The service is rebuilt, with 2 clusters")
}
