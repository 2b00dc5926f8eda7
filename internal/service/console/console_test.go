//go:build linux

package console

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/service/console/history"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

func TestUsersTextStaysText(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	op := v1.Operation{Summary: markup, RequestedBy: markup, Step: markup, Message: markup}
	f := diagnose.Finding{
		Object: diagnose.Ref{Name: markup}, Message: markup, Remedy: markup, Evidence: []string{markup}, Symptoms: []string{markup},
	}
	path := trafficPath{Title: markup, Findings: []diagnose.Finding{f}, Hops: []hop{{Detail: markup, Members: []member{{Name: markup}}}}}
	c := &v1.Cluster{}
	for page, data := range map[string]any{
		"error":    markup,
		"create":   versionChoices{},
		"clusters": clusterList{Total: 1, Rows: []clusterRow{{Cluster: c, State: state{Message: markup}}}},
		"overview": overviewPage{
			Steps: []state{{Message: markup}}, ControlPath: path, Findings: path.Findings, Recent: []v1.Operation{op},
		},
		"logs":       logsPage{Lines: []string{markup}},
		"nodes":      nodesPage{Token: userapi.TokenInfo{Token: markup, Warnings: []string{markup}}},
		"operations": operationsPage{Rows: []operationRow{{Operation: op}}},
		"plan": planPage{
			Planned: true, Plan: userapi.Plan{Summary: markup, Steps: []string{markup}, Checks: []userapi.Check{{Message: markup}}},
		},
	} {
		w := httptest.NewRecorder()
		v := &pageView{
			w: w, r: httptest.NewRequest(http.MethodGet, "/", nil), User: users.User{Name: "ada"},
			Projects: []userapi.ProjectInfo{}, Project: "p", Cluster: c,
			Form: form{Values: url.Values{"name": {markup}, "q": {markup}}},
		}
		if err := v.show(http.StatusOK, page, "", data); err != nil {
			t.Errorf("%s: %v", page, err)
		} else if text := w.Body.String(); strings.Contains(text, "<script>") || !strings.Contains(text, "&lt;script&gt;alert(1)") {
			t.Errorf("%s does not show markup as text:\n%s", page, text)
		}
	}
}

func TestTemplatesKeepToThePolicy(t *testing.T) {
	err := fs.WalkDir(files, "templates", func(name string, _ fs.DirEntry, err error) error {
		text, _ := files.ReadFile(name)
		if found := regexp.MustCompile(`<style|<script>| style=| on\w+=|https?://`).Find(text); found != nil {
			t.Errorf("%s has %q", name, found)
		}
		for _, found := range regexp.MustCompile(`\.May "([^"]*)"`).FindAllSubmatch(text, -1) {
			if right(found[1]).attributes("").Verb == "" {
				t.Errorf("%s asks for the right to %s, which nobody has", name, found[1])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImpersonateNeverActsAsTheService(t *testing.T) {
	var seen []string
	config := Impersonate(&rest.Config{})
	next := config.WrapTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
		seen = append(seen, fmt.Sprint(r.Header["Impersonate-User"], r.Header["Impersonate-Group"]))
		return &http.Response{Body: http.NoBody}, nil
	}))
	for _, who := range []users.User{{}, {Name: "ada", Groups: []string{"staff"}}} {
		if resp, err := next.RoundTrip(httptest.NewRequestWithContext(users.With(t.Context(), who), http.MethodGet, "/", nil)); err == nil {
			resp.Body.Close()
		}
	}
	if got := strings.Join(seen, ";"); got != "[ada] [staff]" {
		t.Errorf("the API was called as %s", got)
	}
}

func TestPaginate(t *testing.T) {
	for _, c := range []struct {
		items int
		page  string
		want  pager
	}{
		{0, "", pager{First: 1}},
		{50, "x", pager{First: 1, Last: 50, Total: 50}},
		{120, "2", pager{51, 100, 120, "?page=1&q=a", "?page=3&q=a"}},
		{120, "99999999999999999999", pager{101, 120, 120, "?page=2&q=a", ""}},
	} {
		items, got := paginate(make([]int, c.items), form{Values: url.Values{"page": {c.page}, "q": {"a"}}})
		if got != c.want || len(items) != got.Last-got.First+1 {
			t.Errorf("page %q of %d: got %d items and %+v, want %+v", c.page, c.items, len(items), got, c.want)
		}
	}
}

func TestPlotsLeaveGapsOpen(t *testing.T) {
	start := time.Now()
	var samples []history.Sample
	// The gateway restarts before the fourth sample.
	for i, bytes := range []float64{0, 10_000, 30_000, 0, 10_000, 20_000} {
		samples = append(samples, history.Sample{At: start.Add(time.Duration(i) * history.Interval), RoundTrip: -1, TunnelBytes: bytes})
	}
	plots := plotsOf(samples, false, samples[5].At)
	if trip := plots[0]; trip.Line != "" || trip.Latest != "–" {
		t.Errorf("what was never measured is drawn: %+v", trip)
	}
	if p := plots[1]; p.Line != "M0.0,33.5 75.0,8.0M225.0,33.5 300.0,33.5" || p.Latest != "1000 B/s" || p.Peak != "2.0 KiB/s" {
		t.Errorf("got %+v", p)
	}
	if p := plotsOf(samples, false, start.Add(time.Hour))[1]; p.Latest != "–" {
		t.Errorf("an old measurement passes for the latest: %+v", p)
	}
}

func TestReach(t *testing.T) {
	for want, c := range map[string]struct {
		kind         v1.Exposure
		sources, via []string
	}{
		"anyone":                   {v1.External, []string{"0.0.0.0/0"}, nil},
		"nobody":                   {v1.Internal, nil, nil},
		"192.0.2.0/24":             {v1.External, []string{"192.0.2.0/24"}, nil},
		"the cluster and the host": {v1.Internal, []string{"0.0.0.0/0"}, nil},
		"10.0.0.0/8, from the cluster, the host and the networks behind lan": {v1.Internal, []string{"10.0.0.0/8"}, []string{"lan"}},
	} {
		lb := &v1.LoadBalancer{Spec: v1.LoadBalancerSpec{Type: c.kind}, Status: v1.LoadBalancerStatus{Live: &v1.Live{Via: c.via}}}
		if got := (balancerRow{LoadBalancer: lb}).Reach(v1.Access{Sources: c.sources}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
