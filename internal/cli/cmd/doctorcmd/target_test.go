package doctorcmd

import (
	"testing"
)

func TestRemediesReachTheSameCluster(t *testing.T) {
	var flags target
	flags.kubeconfig, flags.overrides.CurrentContext = "/tmp/it's $(here)", "prod"
	if got, want := flags.kubectl(), `kubectl --kubeconfig '/tmp/it'\''s $(here)' --context prod`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
