package condition

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestReadyIsTheFirstUnfinishedStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var conditions []metav1.Condition
		for generation := range int64(4) {
			var steps []Step
			for _, kind := range []string{"A", "B", "C"} {
				steps = append(steps, rapid.SampledFrom([]Step{Done(kind, "R", "done"), Pending(kind, "R", kind+" waits"), Stalled(kind, "R", kind+" is stuck")}).Draw(t, kind))
			}
			want := Step{Done: true, Message: "all well"}
			for _, step := range slices.Backward(steps) {
				if !step.Done {
					want = step
				}
			}
			Set(&conditions, generation, "all well", steps...)
			present := func(kind string) bool { return meta.FindStatusCondition(conditions, kind) != nil }
			if ready := Of(conditions, v1.ConditionReady); ready.Done != want.Done || ready.Message != want.Message ||
				present(v1.ConditionStalled) != want.Stalled || present(v1.ConditionReconciling) != (!want.Done && !want.Stalled) {
				t.Fatalf("want the overall %+v, got %+v", want, conditions)
			}
			if slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.ObservedGeneration != generation }) {
				t.Fatalf("not all are of generation %d: %+v", generation, conditions)
			}
			before := slices.Clone(conditions)
			if Set(&conditions, generation, "all well", steps...); !reflect.DeepEqual(before, conditions) {
				t.Fatal("the same steps would cause a write")
			}
		}
	})
}

func TestLongMessageIsCutBetweenLetters(t *testing.T) {
	var conditions []metav1.Condition
	Set(&conditions, 1, "", Pending("A", "R", strings.Repeat("€", maxMessage)))
	if got := Of(conditions, v1.ConditionReady).Message; len(got) > maxMessage || len(got) < maxMessage-3 || !utf8.ValidString(got) {
		t.Errorf("kept %d bytes; valid: %t", len(got), utf8.ValidString(got))
	}
}

func TestNextCheck(t *testing.T) {
	for _, c := range []struct {
		step      Step
		age, want time.Duration
	}{
		{Done("A", "R", ""), 0, 2 * time.Second},
		{Stalled("A", "R", ""), 0, 2 * time.Second},
		{Pending("A", "R", ""), -time.Hour, 100 * time.Millisecond},
		{Pending("A", "R", ""), time.Minute, time.Second},
		{Pending("A", "R", ""), time.Hour, 2 * time.Second},
	} {
		var conditions []metav1.Condition
		Set(&conditions, 1, "", c.step)
		if got := NextCheck(conditions, meta.FindStatusCondition(conditions, v1.ConditionReady).LastTransitionTime.Add(c.age)); got != c.want {
			t.Errorf("%+v after %v: %v, want %v", c.step, c.age, got, c.want)
		}
	}
}
