package binaries

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	for name, c := range map[string]struct {
		cached  []string
		offline bool
		ask     string
		want    string
		notice  bool
	}{
		"default from a source":          {ask: "", want: "1.34.3"},
		"default prefers the cache":      {cached: []string{"1.32.1", "1.33.0"}, want: "1.33.0"},
		"default is never untested":      {cached: []string{"1.38.0"}, want: "1.34.3"},
		"patches compare as numbers":     {cached: []string{"1.33.9", "1.33.10"}, offline: true, ask: "1.33", want: "1.33.10"},
		"minor from a source":            {cached: []string{"1.34.3"}, ask: "1.33", want: "1.33.4"},
		"an older patch":                 {cached: []string{"1.33.4"}, ask: "1.33.2", want: "1.33.2"},
		"capital V, space and line ends": {cached: []string{"1.33.4"}, offline: true, ask: " V1.33.4\r\n", want: "1.33.4"},
		"newer than tested":              {ask: "1.38", want: "1.38.0", notice: true},
	} {
		t.Run(name, func(t *testing.T) {
			site := newTestSite(t, "1.33.2", "1.33.4", "1.34.3", "1.38.0")
			cache := newCache(t, site)
			for _, v := range c.cached {
				write(t, filepath.Join(cache.Dir, kubernetesDir(here), v, "kube-apiserver"), "cached")
			}
			// A kubectl alone does not make a version fit to run.
			write(t, filepath.Join(cache.Dir, kubernetesDir(here), "1.34.9", "kubectl"), "cached")
			if c.offline {
				site.Close()
			}
			got, notice, err := cache.Resolve(t.Context(), c.ask)
			if err != nil || got != c.want || (notice != "") != c.notice {
				t.Errorf("got %q, %q, %v; want %q", got, notice, err, c.want)
			}
		})
	}
}

func TestUnknownVersionListsTheChoices(t *testing.T) {
	cache := newCache(t, newTestSite(t, "1.31.4", "1.34.3"))
	for _, ask := range []string{"1.31", "1.31.4", "1.99", "1.34.77", "2.0", "latest", "1", "1.034", "1.34.3-rc.1", "1.34/.."} {
		_, _, err := cache.Resolve(t.Context(), ask)
		wantError(t, err, ask, "1.32, 1.33, 1.34")
		if !errors.Is(err, ErrUnknownVersion) || errors.Is(err, ErrUnreachable) {
			t.Errorf("%s: got %v", ask, err)
		}
	}
}

func TestResolveWithNoNetwork(t *testing.T) {
	site := newTestSite(t)
	cache := newCache(t, site)
	site.Close()
	for ask, unknown := range map[string]bool{"": false, "1.33": false, "1.99": true} {
		_, _, err := cache.Resolve(t.Context(), ask)
		wantError(t, err, "not in the cache", site.URL, "connection refused", "make setup")
		if !errors.Is(err, ErrUnreachable) || errors.Is(err, ErrUnknownVersion) != unknown {
			t.Errorf("%q: got %v", ask, err)
		}
	}
}

// fakeMicromamba puts a script on PATH, and returns the file that gets its arguments.
func fakeMicromamba(t *testing.T, script string) string {
	calls := filepath.Join(t.TempDir(), "calls")
	write(t, filepath.Join(os.Getenv("PATH"), "micromamba"), "#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$*\" >>"+calls+"\n"+script)
	return calls
}

func TestCondaComesBeforeUpstream(t *testing.T) {
	site := newTestSite(t, "1.33.9", "1.34.3")
	cache := newCache(t, site)
	t.Setenv("HOME", t.TempDir())
	write(t, filepath.Join(os.Getenv("HOME"), ".mambarc"), "a mirror")
	calls := fakeMicromamba(t, `
		[ -z "$CONDARC" ] && [ -f "$MAMBARC" ] && [ ! -e "$HOME/.mambarc" ] || exit 1
		if [ "$1" = search ]; then
			echo '{"result": {"pkgs": [{"version": "1.33.2"}, {"version": "1.33.4"}]}}'
			exit
		fi
		while [ "$1" != --prefix ]; do shift; done
		mkdir -p "$2/bin"
		for name in kubelet kube-proxy kubeadm; do echo conda >"$2/bin/$name"; done`)

	for ask, want := range map[string]string{"1.33": "conda\n", "1.34": content("1.34.3", "kubelet")} {
		version, _, err := cache.Resolve(t.Context(), ask)
		must(t, err)
		paths, err := cache.Kubernetes(t.Context(), version, arch, nodeBinaries, nil)
		must(t, err)
		if got := read(t, paths["kubelet"]); got != want {
			t.Errorf("%s: got %q, want %q", ask, got, want)
		}
	}
	if !strings.Contains(read(t, calls), " kubernetes-node==1.33.4 --json") {
		t.Errorf("micromamba was run as:\n%s", read(t, calls))
	}
	for call := range strings.Lines(read(t, calls)) {
		if !strings.Contains(call, "--override-channels --channel conda-forge") {
			t.Errorf("may use other channels: %s", call)
		}
	}
	if files := filesIn(t, cache.Dir); len(files) != 2*len(nodeBinaries) {
		t.Errorf("the cache holds %v", files)
	}
}

func TestFailingCondaIsReportedAndPassedOver(t *testing.T) {
	cache := newCache(t, newTestSite(t, "1.34.3"))
	fakeMicromamba(t, `printf %s '{"log_history": [{"message": "Multiple errors occurred:\n  no such host\n  more"}]}'; exit 1`)
	_, err := cache.Kubernetes(t.Context(), "1.34.3", arch, nodeBinaries, nil)
	must(t, err)
	_, err = cache.Kubernetes(t.Context(), "1.33.4", arch, nodeBinaries, nil)
	wantError(t, err, "conda-forge cannot be reached (micromamba: no such host)")
}

func TestNewestIsTheDefaultWhereASourceHasIt(t *testing.T) {
	newest := release{newestMinor, 1}.String()
	fromSite, fromDir := newCache(t, newTestSite(t, newest)), newCache(t, newTestSite(t))
	fromSite.Source, fromDir.Source = newTestSite(t, "1.34.3").URL, newTestSite(t, newest).dir
	write(t, filepath.Join(fromDir.Dir, releaseDir(here, release{34, 3}), "kube-apiserver"), "cached")
	for _, cache := range []Cache{fromSite, fromDir} {
		if got, notice, err := cache.Resolve(t.Context(), ""); got != newest || notice != "" || err != nil {
			t.Errorf("with the source %s, the default is %q (%q, %v), want %s", cache.Source, got, notice, err, newest)
		}
		if got := cache.Offered(t.Context(), cache.Remote(t.Context())); !slices.Equal(got, []string{"1.34.3", newest}) {
			t.Errorf("with the source %s, %v are on offer", cache.Source, got)
		}
	}
}

func TestEveryMinorOnOfferIsFetchedOrBuiltForTheTests(t *testing.T) {
	pinned, err := filepath.Glob("../../../test/newest/1.*")
	must(t, err)
	minors := PackagedMinors()
	for _, dir := range pinned {
		minors = append(minors, filepath.Base(dir))
	}
	if !slices.Equal(minors, TestedMinors()) {
		t.Errorf("the tests have %v, and defaults and channels choose from %v", minors, TestedMinors())
	}
}
