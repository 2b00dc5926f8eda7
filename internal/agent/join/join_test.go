package join

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

func TestCheckClock(t *testing.T) {
	there := time.Date(2026, 1, 1, 13, 0, 0, 0, time.FixedZone("CET", 3600))
	for skew, want := range map[time.Duration]string{
		0: "", maxSkew: "", -maxSkew: "",
		maxSkew + time.Second: "10m1s ahead of the service's, which says 2026-01-01 12:00:00 UTC",
		-48 * time.Hour:       "48h0m0s behind",
	} {
		if err := checkClock(there.Add(skew), there); (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%v: got %v, want %q", skew, err, want)
		}
	}
	if checkClock(time.Time{}, there) == nil {
		t.Error("a skew too large for a Duration passes")
	}
}

func TestRefuseProtectsWhatIsThere(t *testing.T) {
	for name, want := range map[string]string{
		"machine.json": "already joined a cluster at door:1", "volumes/data": "is not a wetdock agent's",
	} {
		dir := t.TempDir()
		if err := atomicfile.WriteJSON(filepath.Join(dir, name), state.Identity{Format: 1, FrontDoor: "door:1"}); err != nil {
			t.Fatal(err)
		}
		if err := (Options{Dir: dir, Foreground: true}).checkPreconditions(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s: got %v, want %q", name, err, want)
		}
	}
}

func TestAnUnreadableIdentityStillCountsAsJoined(t *testing.T) {
	dir := state.Dir(t.TempDir())
	if atomicfile.WriteJSON(dir.Footprint(), footprint{}) != nil || atomicfile.WriteJSON(dir.Identity(), state.Identity{Format: 99}) != nil {
		t.Fatal("cannot fill the directory")
	}
	if (Options{Dir: string(dir), Foreground: true}).checkPreconditions() == nil {
		t.Error("the join goes ahead, and would erase this node if it failed")
	}
}

func TestVolumesOutliveTheAgentsDirectory(t *testing.T) {
	dir := state.Dir(t.TempDir())
	kept, requested := "pvc-"+strings.Repeat("1", 36), "pvc-"+strings.Repeat("2", 36)
	occupied := footprint{Format: state.Format, Occupied: nodeDirs} // So that nothing outside dir is touched.
	if err := errors.Join(
		atomicfile.WriteJSON(dir.Footprint(), occupied), dir.ProtectVolumes(),
		atomicfile.WriteJSON(dir.CleanupRequest(), state.CleanupRequest{EraseVolumes: []string{requested, ".."}}),
		atomicfile.Write(filepath.Join(dir.Volumes(), kept, "data"), nil, 0o600),
		atomicfile.Write(filepath.Join(dir.Volumes(), requested, "data"), nil, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	if f, err := readFootprint(dir); err != nil || f.Format != state.FootprintWithVolumes || !slices.Equal(f.Occupied, nodeDirs) {
		t.Fatalf("the footprint is %+v, %v", f, err)
	}
	err := errors.Join(eraseRequestedVolumes(dir), erase(dir))
	if left, _ := filepath.Glob(filepath.Join(string(dir), "*/*")); err != nil ||
		!slices.Equal(left, []string{filepath.Join(dir.Volumes(), kept)}) || !holdsOnlyVolumes(dir) {
		t.Errorf("left: %q, %v", left, err)
	}
}
