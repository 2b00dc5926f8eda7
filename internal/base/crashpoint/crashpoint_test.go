package crashpoint

import (
	"errors"
	"slices"
	"testing"
)

var sample = Declare("test", "sample")

func TestOnlyAStepThatSucceedsHasAnAfter(t *testing.T) {
	var passed []Point
	Observer = func(p Point) { passed = append(passed, p) }
	failure := errors.New("failure")
	if err := sample.Run(func() error { return failure }); !errors.Is(err, failure) {
		t.Errorf("Run returned %v", err)
	}
	_ = sample.RunIf(false, func() error { return nil })
	_ = sample.RunIf(true, func() error { return nil })
	if want := []Point{sample.Before(), sample.Before(), sample.After()}; !slices.Equal(passed, want) {
		t.Errorf("passed %v, want %v", passed, want)
	}
	if !slices.Contains(All(), sample) {
		t.Errorf("%v lacks %v", All(), sample)
	}
}
