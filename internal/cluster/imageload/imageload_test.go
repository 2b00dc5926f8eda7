package imageload

import (
	"strings"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestAnImageIsLoadedOnlyOnceANodeHasImportedIt(t *testing.T) {
	reporting := func(agent v1.AgentReport) v1.Machine {
		return v1.Machine{Status: v1.MachineStatus{Tunnel: &v1.Tunnel{}, Agent: agent}}
	}
	imported := reporting(v1.AgentReport{Images: []string{"old", "new"}})
	failed := reporting(v1.AgentReport{ImageErrors: map[string]string{"old": "bad layer", "new": "bad layer"}})
	cutOff := reporting(v1.AgentReport{ImageErrors: map[string]string{"new": "trying again: unexpected EOF"}, ImageRetries: []string{"new"}})
	importedEarlier, failedEarlier := imported, failed
	importedEarlier.Status.Agent.ImageSerial, failedEarlier.Status.Agent.ImageSerial = 1, 1
	busy, offline := reporting(v1.AgentReport{}), v1.Machine{}
	for name, c := range map[string]struct {
		machines []v1.Machine
		want     string
	}{
		"no nodes":                       {nil, "old new?"},
		"imported":                       {[]v1.Machine{busy, imported}, "new"},
		"failed on every connected node": {[]v1.Machine{failed, offline, failed}, "old"},
		"one node has yet to answer":     {[]v1.Machine{failed, busy}, "old new?"},
		"failed on only one node":        {[]v1.Machine{failed, imported}, "new"},
		"imported by an earlier load":    {[]v1.Machine{importedEarlier}, "old new?"},
		"failed in an earlier load":      {[]v1.Machine{failedEarlier}, "old new?"},
		"its download broke off":         {[]v1.Machine{cutOff}, "old new?"},
	} {
		var got []string
		for _, image := range Settle([]v1.Image{{SHA256: "old", Names: []string{"shop:1"}}, {SHA256: "new", Names: []string{"shop:1"}, Serial: 2, Pending: true}}, c.machines) {
			got = append(got, image.SHA256+map[bool]string{true: "?"}[image.Pending])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAnArchiveThatNoNodeHoldsIsListedAsFailedAndKept(t *testing.T) {
	images := []v1.Image{{SHA256: "a", Names: []string{"shop:1"}}}
	for _, step := range []struct {
		report v1.AgentReport
		want   string
	}{
		{v1.AgentReport{}, ""},
		{v1.AgentReport{ImageErrors: map[string]string{"a": "bad layer"}}, "bad layer"},
		{v1.AgentReport{}, "bad layer"}, // A new agent has yet to try.
		{v1.AgentReport{Images: []string{"a"}}, ""},
	} {
		images = Settle(images, []v1.Machine{{Status: v1.MachineStatus{Tunnel: &v1.Tunnel{}, Agent: step.report}}})
		if len(images) != 1 || images[0].Error != step.want {
			t.Fatalf("after %+v the list is %+v, want the error %q", step.report, images, step.want)
		}
	}
}

func TestAFailedArchiveReplacesNoWorkingOne(t *testing.T) {
	kept, _ := DropReplaced([]v1.Image{{SHA256: "works", Names: []string{"shop:1"}}, {SHA256: "failed", Names: []string{"shop:1"}, Error: "bad layer"}})
	if len(kept) != 2 {
		t.Errorf("kept %+v", kept)
	}
}
