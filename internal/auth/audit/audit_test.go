package audit

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func eventAt(second int, rest string) string {
	return fmt.Sprintf(`{"kind":"Event","verb":"get","requestReceivedTimestamp":"2030-01-01T00:00:%02dZ",%s}`+"\n", second, rest)
}

func TestAProjectReadsOnlyItsOwnPart(t *testing.T) {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	own := Open(t.TempDir())
	defer own.Close()
	own.Add(userapi.AuditEntry{Time: start.Add(3 * time.Second), User: "ada", Namespace: "a", Name: "endpoint"})
	api := eventAt(0, `"objectRef":{"namespace":"a","name":"before"}`) +
		eventAt(2, `"objectRef":{"resource":"projects","name":"a"}`) +
		eventAt(2, `"objectRef":{"resource":"addresspools","name":"a"}`) +
		eventAt(4, `"objectRef":{"namespace":"aa","name":"a"}`) +
		`{"kind":"Event","objectRef":{"namespace":"a","name":"cut` + "\n" +
		eventAt(5, `"user":{"username":"root"},"impersonatedUser":{"username":"ada"},"objectRef":{"namespace":"a","name":"as-ada"}`) +
		eventAt(6, `"user":{"username":"system:serviceaccount:kube-system:x"},"objectRef":{"namespace":"a","name":"routine"}`)
	trickle := func(_ context.Context, w io.Writer) error {
		_, err := io.Copy(w, iotest.OneByteReader(strings.NewReader(api)))
		return err
	}
	absent := func(context.Context, io.Writer) error { return os.ErrNotExist }
	since := start.Add(time.Second)
	for want, q := range map[string]Query{
		"a endpoint as-ada":            {Project: "a", Since: since, Lines: 9},
		"as-ada":                       {Project: "a", Lines: 1},
		"endpoint as-ada":              {User: "ada", Lines: 9},
		"a as-ada routine":             {Routine: true, Lines: 3},
		"before a a endpoint a as-ada": {Lines: 9},
	} {
		entries, err := Read(t.Context(), q, own.Copy, absent, trickle)
		var names []string
		for _, e := range entries {
			names = append(names, e.Name)
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("%+v gives %q, %v; want %q", q, got, err, want)
		}
	}
}
