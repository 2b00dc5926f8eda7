//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyAMountOfAReadOnlySourceChanges(t *testing.T) {
	const spec = `{"linux":{"limit":9223372036854775807},"mounts":[{"options":["rbind","rw"],"source":"/open"},` +
		`{"options":["rbind","rprivate","rw"],"source":"/guarded","uidMappings":[{"hostID":4294901760}]}],"process":{"args":["echo","rw"]}}`
	path := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(path, []byte(spec), 0o600); err != nil {
		t.Fatal(err)
	}
	err := keepReadOnly(path, func(source string) bool { return source == "/guarded" })
	if got, _ := os.ReadFile(path); err != nil || string(got) != strings.Replace(spec, `"rprivate","rw"`, `"rprivate"`, 1) {
		t.Errorf("got %s, %v", got, err)
	}
}
