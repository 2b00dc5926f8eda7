package loss

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestWords(t *testing.T) {
	c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: "dev", Annotations: map[string]string{v1.GiveUpVolumesAnnotation: "pvc-0"},
	}}
	all := Volumes{
		{"pvc-0", "web/cache", "dev-2", "Delete"}, {"pvc-1", "web/db", "dev-2", "Retain"}, {"pvc-2", "web/logs", "dev-3", "Delete"},
	}
	const want = "removing dev-2, dev-3 waits for consent, since it deletes the volumes of the nodes that go: web/logs on dev-3; and it takes volumes " +
		"with the policy Retain out of the cluster, but keeps their data: web/db on dev-2. To consent, run wetdock node remove dev NODE for each, " +
		"or on the management API: kubectl annotate --overwrite -n shop cluster/dev wetdock.io/give-up-volumes=pvc-0,pvc-1,pvc-2"
	if got := all.WithoutConsent(c).WaitingMessage(c); got != want {
		t.Errorf("got %q", got)
	}
	if got := (Volumes{
		{Name: "pvc-3", Node: "dev-1"},
	}).String(); got != "deletes volumes unless their reclaim policy is Retain: pvc-3 on dev-1" {
		t.Errorf("with an unknown policy: %q", got)
	}
	for i := range 1000 {
		all = append(all, Volume{fmt.Sprintf("pvc-%036d", i), fmt.Sprint("web/data-", i), "dev-3", "Delete"})
	}
	if got := all.WaitingMessage(c); len(got) > 1024 || !strings.Contains(got, "994 more") || !strings.Contains(got, "wetdock volume list dev") {
		t.Errorf("with many: %q", got)
	}
}
