package keyring

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestClientConfigsStayTheirOwners(t *testing.T) {
	h := homeWith(t, "operators/1234", "old")
	theirs := filepath.Join(h.Operators(), "1234")
	if err := os.Chown(theirs, 1234, 1235); err != nil {
		t.Fatal(err)
	}
	if err := WriteClientConfigs(h, []byte("new")); err != nil {
		t.Fatal(err)
	}
	for path, uid := range map[string]uint32{theirs: 1234, h.ClientConfig(): 0} {
		var st syscall.Stat_t
		if data, err := os.ReadFile(path); err != nil || string(data) != "new" || syscall.Stat(path, &st) != nil || st.Uid != uid || st.Mode&0o777 != 0o600 {
			t.Errorf("%s holds %q, for user %d with mode %o: %v", path, data, st.Uid, st.Mode, err)
		}
	}
}
