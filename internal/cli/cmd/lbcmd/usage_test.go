//go:build linux

package lbcmd_test

import (
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
)

func TestBadPoolsAndRulesChangeNothing(t *testing.T) {
	w := clitest.New(t)
	for command, want := range map[string]string{
		"pool create p":                                           "--range is missing",
		"pool create p --range 192.0.2.9/28":                      "write 192.0.2.0/28",
		"pool create P_1 --range 192.0.2.0/28":                    "P_1",
		"pool create p --range 192.0.2.0/28 --via eth0":           "--via needs --internal",
		"pool create p --range 192.0.2.0/28 --internal --via a;b": "not a link's name",
		"pool create p --range 192.0.2.7 --local-address here":    "not an IPv4 address",
		"pool reserve p somewhere":                                "is not an address",
		"lb default private":                                      "not a kind of load balancer",
		"firewall allow":                                          "give --from, --port or both",
		"firewall allow --from 192.0.2.7/24":                      "write 192.0.2.0/24",
		"firewall deny --from 2001:db8::/32":                      "not an IPv4 network",
		"firewall allow --from= --port 80":                        "--from is empty",
		"firewall allow --service= --port 80":                     "--service is empty",
		"firewall deny --port 0":                                  "not a port from 1 to 65535",
		"firewall deny --port 90-80":                              "not a port",
		"firewall deny --port 80/sctp":                            "not a port",
		"firewall deny --port 80 --service web":                   "NAMESPACE/NAME",
		"firewall deny --port 80 --pool public --cluster dev":     "either the operator's",
	} {
		w.Start(strings.Fields(command)...).Exits(clierr.ExitUsage, want)
	}
	w.WantWrites()
}
