//go:build linux

package hack

import "testing"

// /tmp is memory on Debian 13, Fedora and Ubuntu.
func TestTheTestsKeepTheirFilesOnDisk(t *testing.T) {
	// The user is not root, and sudo drops the environment.
	standIns := map[string]string{"id": "echo 1000", "sudo": `shift; exec env -i "$@"`}
	for setting, want := range map[string]string{"OTHER=1": "/var/tmp\n", "TMPDIR=/my disk": "/my disk\n"} {
		if got, _ := runWith(t, standIns, "env", setting, "./as-root", "./isolate", "printenv", "TMPDIR"); got != want {
			t.Errorf("with %s, TMPDIR is %q, want %q", setting, got, want)
		}
	}
}
