package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"time"
)

const (
	maxBinarySize = 1 << 30
	maxTextSize   = 4 << 10
	dialTimeout   = 10 * time.Second
	stallTimeout  = 30 * time.Second
)

var client = &http.Client{Transport: &http.Transport{
	Proxy:             http.ProxyFromEnvironment,
	DialContext:       (&net.Dialer{Timeout: dialTimeout}).DialContext,
	DisableKeepAlives: true, // Downloads are rare, and an idle connection would have no owner.
}}

// httpSource is the upstream release site or a mirror of it.
type httpSource struct {
	base        *url.URL
	idleTimeout time.Duration // how long the site may send nothing
}

func newHTTPSource(address string) (httpSource, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The address is not repeated: it may hold a password.
		return httpSource{}, errors.New("the source is not a valid URL; name a mirror's http or https URL, or a directory")
	}
	return httpSource{base: u, idleTimeout: stallTimeout}, nil
}

func (s httpSource) String() string { return s.base.Scheme + "://" + s.base.Host + s.base.Path }

func sitePath(r release, plat platform) string {
	return path.Join("v"+r.String(), "bin", plat.os, plat.arch)
}

func (s httpSource) find(ctx context.Context, want release, plat platform, name string) (release, error) {
	if !want.exact() {
		marker := "stable-" + want.String() + ".txt"
		text, err := s.text(ctx, marker)
		if err != nil {
			return release{}, err
		}
		r, ok := parseRelease(string(text))
		if !ok || !r.exact() || r.minor != want.minor {
			return release{}, fmt.Errorf("%w (%s names no release of %s)", errAbsent, marker, want)
		}
		want = r
	}
	_, err := s.text(ctx, path.Join(sitePath(want, plat), name+".sha256"))
	return want, err
}

func (s httpSource) fetch(ctx context.Context, req fetchRequest) error {
	for _, name := range req.names {
		if err := s.download(ctx, req, name); err != nil {
			return err
		}
	}
	return nil
}

func (s httpSource) download(ctx context.Context, req fetchRequest, name string) error {
	file := path.Join(sitePath(req.release, req.platform), name)
	checksum, err := s.text(ctx, file+".sha256")
	if err != nil {
		return err
	}
	req.progress.printf("downloading %s %s", name, req.release)
	update := req.progress.throttled(time.Now)
	var digest string
	err = s.get(ctx, file, maxBinarySize, func(body io.Reader) (err error) {
		digest, _, err = save(filepath.Join(req.out, name), body)
		return err
	}, func(done, total int64) {
		if total > 0 {
			update.printf("downloading %s %s: %d%%", name, req.release, 100*done/total)
		} else {
			update.printf("downloading %s %s: %d MiB", name, req.release, done>>20)
		}
	})
	if err != nil {
		return err
	}
	return verify(name, digest, checksum)
}

func (s httpSource) text(ctx context.Context, file string) (text []byte, err error) {
	err = s.get(ctx, file, maxTextSize, func(body io.Reader) (err error) {
		text, err = io.ReadAll(body)
		return err
	}, func(_, _ int64) {})
	return text, err
}

// get passes the content of a file to use. It tolerates a slow site, but gives up on one that stops sending.
func (s httpSource) get(ctx context.Context, file string, limit int64, use func(io.Reader) error, advance func(done, total int64)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.idleTimeout, func() { cancel(fmt.Errorf("nothing came for %v", s.idleTimeout)) })
	defer watchdog.Stop()

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base.JoinPath(file).String(), nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return unreachable(errors.Unwrap(err)) // The wrapper only repeats the URL.
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return absentError(file)
	} else if resp.StatusCode != http.StatusOK {
		return unreachable("it answers " + resp.Status)
	}

	done, total := int64(0), resp.ContentLength
	err = use(io.TeeReader(io.LimitReader(resp.Body, limit+1), writerFunc(func(b []byte) {
		watchdog.Reset(s.idleTimeout)
		done += int64(len(b))
		advance(done, total)
	})))
	if _, local := errors.AsType[*fs.PathError](err); local {
		return cacheWriteError(err)
	} else if err != nil {
		return unreachable(fmt.Sprintf("%s broke off after %d bytes: %v", path.Base(file), done, err))
	} else if done > limit {
		return fmt.Errorf("%s is larger than the limit of %d bytes; repair it at the source", file, limit)
	}
	return nil
}

// writerFunc is an io.Writer that only observes the bytes.
type writerFunc func([]byte)

func (f writerFunc) Write(b []byte) (int, error) {
	f(b)
	return len(b), nil
}
