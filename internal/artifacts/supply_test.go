package artifacts

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

func TestParseOptions(t *testing.T) {
	got := parseOptions(`
      --enable-admission-plugins strings   in addition to (LimitRanger). Comma-delimited list of admission plugins: AlwaysAdmit, NodeRestriction. The order does not matter.
      --feature-gates colonSeparatedMultimapStringString   Options are:
                kube:InPlacePodVerticalScaling=true|false (BETA - default=true)
                AllAlpha=true|false (ALPHA - default=false)
      --runtime-config mapStringString   Supported options are:
                api/all=true|false controls all API versions
`)
	want := Options{
		FeatureGates: []string{"InPlacePodVerticalScaling", "AllAlpha"}, AdmissionPlugins: []string{"AlwaysAdmit", "NodeRestriction"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestSetIsFetchedOnce(t *testing.T) {
	dir := t.TempDir()
	open := func() *Manager {
		s := &Manager{Store: &binaries.Store{Dir: filepath.Join(dir, "programs")}, dir: filepath.Join(dir, "sets"), jobs: map[string]*job{}}
		s.ctx, s.cancel = context.WithCancel(t.Context())
		t.Cleanup(s.Close)
		return s
	}
	s, source, release, fetches := open(), filepath.Join(dir, "source"), make(chan struct{}), 0
	fetch := func(context.Context, binaries.Progress) (Set, error) {
		<-release
		fetches++
		return s.add(map[string]string{"kubelet": source})
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.ensureSet(impatient, "key", nil, fetch)
	if _, ok := errors.AsType[*FetchingError](err); !ok {
		t.Errorf("a caller that stops waiting gets %v", err)
	}
	close(release)
	if _, err := s.ensureSet(t.Context(), "key", nil, fetch); err == nil || fetches != 1 {
		t.Fatalf("without a source: %v after %d fetches", err, fetches)
	}
	if err := os.WriteFile(source, []byte("program"), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := s.ensureSet(t.Context(), "key", nil, fetch); err == nil || fetches != 1 {
		t.Fatalf("a reconciler should get the remembered failure: %v after %d fetches", err, fetches)
	}
	get := func(when string, from *Manager, want int) binaries.File {
		set, err := from.ensureSet(t.Context(), "key", func(string) {}, fetch)
		if err != nil || fetches != want || !s.Store.Has(set["kubelet"]) {
			t.Fatalf("%s: %v after %d fetches, want %d", when, err, fetches, want)
		}
		return set["kubelet"]
	}
	get("after a failure", s, 2)
	if err := os.Remove(s.Store.Path(get("after a restart", open(), 2))); err != nil {
		t.Fatal(err)
	}
	get("after a file was lost", open(), 3)
}
