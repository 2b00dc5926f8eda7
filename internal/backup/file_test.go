package backup

import (
	"testing"
)

func TestParseFileAcceptsOnlyBackupPaths(t *testing.T) {
	want := file{"default", "dev.1", "abcdefghij"}
	if got, ok := parseFile(want.String()); !ok || got != want {
		t.Errorf("%s is read as %+v", want, got)
	}
	for _, path := range []string{
		"default/b.abcdefghij.backup.partial", "default/b.backup", "b.abcdefghij.backup", "../b.abcdefghij.backup",
		"default/../other/b.abcdefghij.backup", "default/.abcdefghij.backup", "default/b.ABCDEFGHIJ.backup",
	} {
		if got, ok := parseFile(path); ok {
			t.Errorf("%s is read as %+v", path, got)
		}
	}
}
