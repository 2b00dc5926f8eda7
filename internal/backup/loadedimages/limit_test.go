package loadedimages

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestParallelUploadsShareTheirProjectsLimit(t *testing.T) {
	var uploads Uploads
	exceeded := errors.New("over the quota")
	send := func(project string, size int, want error) io.Closer {
		t.Helper()
		upload := uploads.Limit(project, strings.NewReader(strings.Repeat("x", size)), 100, exceeded)
		if _, err := io.Copy(io.Discard, upload); !errors.Is(err, want) {
			t.Errorf("%d bytes for %s: got %v, want %v", size, project, err, want)
		}
		return upload
	}
	first := send("shop", 60, nil)
	send("shop", 41, exceeded).Close()
	send("other", 100, nil).Close()
	send("shop", 40, nil).Close()
	first.Close()
	send("shop", 100, nil).Close()
}
