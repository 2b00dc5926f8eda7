//go:build linux

package cli

import (
	"strings"
	"testing"
)

func TestBadPoolsAndRulesChangeNothing(t *testing.T) {
	w := newWorld(t)
	for command, want := range map[string]string{
		"pool create p":                                           "--range is missing",
		"pool create p --range 192.0.2.9/28":                      "write 192.0.2.0/28",
		"pool create P_1 --range 192.0.2.0/28":                    "P_1",
		"pool create p --range 192.0.2.0/28 --via eth0":           "--via needs --internal",
		"pool create p --range 192.0.2.0/28 --internal --via a;b": "no link's name",
		"pool create p --range 192.0.2.7 --local-address here":    "no IPv4 address",
		"pool reserve p somewhere":                                "is no address",
		"lb default private":                                      "no kind of load balancer",
		"firewall allow":                                          "give --from, --port or both",
		"firewall allow --from 192.0.2.7/24":                      "write 192.0.2.0/24",
		"firewall deny --from 2001:db8::/32":                      "no IPv4 network",
		"firewall allow --from= --port 80":                        "--from is empty",
		"firewall allow --service= --port 80":                     "--service is empty",
		"firewall deny --port 0":                                  "no port from 1 to 65535",
		"firewall deny --port 90-80":                              "no port",
		"firewall deny --port 80/sctp":                            "no port",
		"firewall deny --port 80 --service web":                   "NAMESPACE/NAME",
		"firewall deny --port 80 --pool public --cluster dev":     "either the operator's",
	} {
		w.start(strings.Fields(command)...).exits(exitUsage, want)
	}
	w.wantWrites()
}

func TestByteSize(t *testing.T) {
	for n, want := range map[int64]string{0: "0B", 999: "999B", 1000: "1.0kB", 2_500_000: "2.5MB", 3e15: "3000.0TB"} {
		if got := byteSize(n); got != want {
			t.Errorf("%d: got %s, want %s", n, got, want)
		}
	}
}
