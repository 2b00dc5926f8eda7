//go:build !crash

package step

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

var sample = Declare("test", "sample")

func TestRunReturnsTheActionsError(t *testing.T) {
	failure := errors.New("failure")
	if err := sample.Run(func() error { return failure }); !errors.Is(err, failure) {
		t.Errorf("Run returned %v", err)
	}
	if !slices.Contains(All(), sample) {
		t.Errorf("%v lacks %v", All(), sample)
	}
}

func TestTrapsAreInertWithoutTheTag(t *testing.T) {
	if os.Getenv(TrapsVariable) != "" {
		_ = sample.Run(func() error { return nil })
		return
	}
	trap := filepath.Join(t.TempDir(), string(sample.Before()))
	if err := os.WriteFile(trap, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	child := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), TrapsVariable+"="+filepath.Dir(trap))
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Stat(trap); err != nil {
		t.Errorf("the trap was sprung: %v", err)
	}
}
