package podnet

import (
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAChainedPluginStaysInTheList(t *testing.T) {
	path, c := filepath.Join(t.TempDir(), "list"), Config{PodRange: netip.MustParsePrefix("10.244.1.0/24")}
	ensure := func(content []byte, mtu int) string {
		t.Helper()
		if err := errors.Join(os.WriteFile(path, content, 0o644), ensureCNIConfig(path, c, "/leases", mtu)); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(path)
		return string(text)
	}
	chained, _ := json.Marshal(cniConfig(c, "/leases", 1400, []any{object{"type": "istio-cni", "log_level": "info"}}))
	if got := ensure(chained, 1400); got != string(chained) {
		t.Errorf("the installer's file was rewritten:\n%s", got)
	}
	if got := ensure(chained, 1280); !strings.Contains(got, "1280") ||
		!strings.Contains(got, `"log_level": "info"`) || strings.Count(got, `"ptp"`) != 1 {
		t.Errorf("after a change of MTU the file is\n%s", got)
	}
	for _, repairNow := range []string{"", "{", `{"plugins": 7}`, `{"plugins": [7, {"type": {}}]}`} {
		if got := ensure([]byte(repairNow), 1400); !strings.Contains(got, `"ptp"`) || strings.Count(got, `"type"`) != 3 {
			t.Errorf("%q has become\n%s", repairNow, got)
		}
	}
}

func TestTheListComesBeforeWhatAnotherNetworkLeft(t *testing.T) {
	for left, want := range map[string]string{
		"87-podman.conflist":   "10-wetdock.conflist",
		".kubernetes-cni-keep": "10-wetdock.conflist",
		"10-flannel.conflist":  "00-00-wetdock.conflist",
		"00-multus.conf":       "00-00-wetdock.conflist",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, left), nil, 0o644); err != nil || cniFileName(dir) != want {
			t.Errorf("beside %s the name is %s (%v), want %s", left, cniFileName(dir), err, want)
		}
	}
}
