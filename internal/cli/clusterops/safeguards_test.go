package clusterops

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestWeakenedSafeguards(t *testing.T) {
	const office = "network: {apiSourceRanges: [192.0.2.0/25, 192.0.2.128/25]}"
	for _, c := range []struct{ old, next, want string }{
		{"deletionProtection: true", "", "lifts the cluster's deletion protection"},
		{"", "deletionProtection: true", ""},
		{office, "", "opens the cluster's API to every source address"},
		{
			office, "network: {apiSourceRanges: [192.0.2.0/23, 192.0.2.7/32, '2001:db8::/32']}",
			"opens the cluster's API to 192.0.2.0/23, 2001:db8::/32",
		},
		{office, "network: {apiSourceRanges: [192.0.2.0/24]}", ""},
		{"", office, ""},
		{"", "backups: {schedule: 'Off'}", "turns the cluster's automatic backups off"},
		{"backups: {schedule: 'off'}", "", ""},
		{"backups: {keep: 14}", "", "keeps only 7 scheduled backups of the cluster, not 14"},
		{"", "backups: {schedule: '@yearly'}", "backs the cluster up less often than before, and less than daily"},
		{
			"backups: {schedule: '@every 1h'}", "backups: {schedule: '* * * * 1-5'}",
			"backs the cluster up less often than before, and less than daily",
		},
		{"backups: {schedule: '@monthly'}", "backups: {schedule: '@weekly'}", ""},
		{"backups: {schedule: 'off'}", "backups: {schedule: '@weekly'}", ""},
		{"backups: {schedule: '@every 1m'}", "backups: {schedule: 'TZ=Europe/Berlin 0 4 * * *'}", ""},
		{"backups: {keep: 3}", "", ""},
		{"", "network: {allowUnencryptedPaths: true}", "lets the cluster's pod traffic travel between hosts unencrypted"},
		{
			"network: {relayOnly: true, allowUnencryptedPaths: true}", "network: {allowUnencryptedPaths: true}",
			"lets the cluster's pod traffic travel between hosts unencrypted",
		},
		{"network: {relayOnly: true}", "", ""},
	} {
		var old, next v1.ClusterSpec
		if yaml.UnmarshalStrict([]byte(c.old), &old) != nil || yaml.UnmarshalStrict([]byte(c.next), &next) != nil {
			t.Fatalf("cannot read %+v", c)
		}
		if got := strings.Join(weakenedSafeguards(old, next), "; "); got != c.want {
			t.Errorf("from %q to %q: %q, want %q", c.old, c.next, got, c.want)
		}
	}
}
