package plane

import (
	"reflect"
	"slices"
	"testing"
)

func TestEachStageAcceptsWhatTheNextUses(t *testing.T) {
	f := newFixture()
	first := f.keys
	// The first rotation is abandoned half-way.
	for _, goal := range []Rotation{{1, StageTrust}, {1, StageSwitch}, {2, StageTrust}, {2, StageSwitch}, {2, StageRetire}} {
		before := f.keys
		after, changed, err := before.Rotate(f.ID, goal, createdAt)
		if err != nil || !changed || after.Rotation != goal {
			t.Fatalf("%v: changed %t, %v", goal, changed, err)
		}
		for _, pair := range [][2]Keys{{before, after}, {after, before}} {
			uses, accepts := pair[0], pair[1]
			if !slices.Contains(accepts.CA, uses.CA[0]) || !slices.Contains(accepts.FrontProxyCA, uses.FrontProxyCA[0]) ||
				!slices.Contains(accepts.ServiceAccount, uses.ServiceAccount[0]) ||
				!slices.ContainsFunc(accepts.Encryption, func(k EncryptionKey) bool { return k.Name == uses.Encryption[0].Name }) {
				t.Errorf("%v: two API servers that run side by side would not accept each other's work", goal)
			}
		}
		if again, changed, _ := after.Rotate(f.ID, goal, createdAt); changed || !reflect.DeepEqual(again, after) {
			t.Errorf("%v is taken twice", goal)
		}
		f.keys = after
	}
	k := f.keys
	if len(k.CA)+len(k.FrontProxyCA)+len(k.ServiceAccount)+len(k.Encryption) != 4 ||
		k.CA[0] == first.CA[0] || k.FrontProxyCA[0] == first.FrontProxyCA[0] || k.ServiceAccount[0] == first.ServiceAccount[0] || k.Encryption[0].Name == first.Encryption[0].Name {
		t.Error("an old key is left")
	}
}
