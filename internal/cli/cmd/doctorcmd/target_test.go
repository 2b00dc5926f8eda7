package doctorcmd

import (
	"testing"
)

func TestRemediesReachTheSameCluster(t *testing.T) {
	var flags target
	flags.kubeconfig = "/tmp/it's $(here)"
	flags.overrides.CurrentContext = "prod"
	if got, want := flags.kubectl(), `kubectl --kubeconfig '/tmp/it'\''s $(here)' --context prod`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
