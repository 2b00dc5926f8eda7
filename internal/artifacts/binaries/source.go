package binaries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const upstreamSite = "https://dl.k8s.io/release"

var (
	// ErrUnreachable is matched by an error that may be temporary: some source did not answer.
	ErrUnreachable = errors.New("cannot be reached")

	errAbsent = errors.New("does not have it")
)

// A source supplies Kubernetes. Its errors match errAbsent or ErrUnreachable if the next source should be tried.
type source interface {
	fmt.Stringer
	// find returns the newest release that satisfies want and has the named binary.
	find(ctx context.Context, want release, plat platform, name string) (release, error)
	fetch(ctx context.Context, req fetchRequest) error
}

// fetchRequest asks a source to put binaries into the directory out.
type fetchRequest struct {
	release      release
	platform     platform
	names        []string
	out, scratch string
	progress     Progress
}

// sources lists where Kubernetes comes from, in order.
func (c Cache) sources() ([]source, error) {
	var out []source
	if strings.Contains(c.Source, "://") {
		mirror, err := newHTTPSource(c.Source)
		if err != nil {
			return nil, err
		}
		out = append(out, mirror)
	} else if c.Source != "" {
		if info, err := os.Stat(c.Source); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("the source %s is not a directory; name a directory, or a mirror's http or https URL", c.Source)
		}
		out = append(out, dirSource(c.Source))
	}
	if path, err := exec.LookPath("micromamba"); err == nil {
		out = append(out, condaSource(path))
	}
	upstream, err := newHTTPSource(cmp.Or(c.releaseSite, upstreamSite))
	return append(out, upstream), err
}

// trySources calls try with each source until one succeeds. Any error other than errAbsent or ErrUnreachable stops the
// search, so that a damaged binary is reported and not silently replaced.
func (c Cache) trySources(ctx context.Context, try func(source) error) error {
	sources, err := c.sources()
	if err != nil {
		return err
	}
	failed := &sourcesError{}
	for _, s := range sources {
		switch err := try(s); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errAbsent), errors.Is(err, ErrUnreachable):
			failed.causes = append(failed.causes, fmt.Errorf("%s %w", s, err))
		default:
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	return failed
}

// sourcesError says why each source failed.
type sourcesError struct{ causes []error }

func (e *sourcesError) Unwrap() []error { return e.causes }

func (e *sourcesError) Error() string {
	parts := []string{"it is not in the cache"}
	for _, cause := range e.causes {
		parts = append(parts, cause.Error())
	}
	if errors.Is(e, ErrUnreachable) {
		parts = append(parts, "check the network and HTTPS_PROXY, or fill the cache where there is a network, with make setup")
	}
	return strings.Join(parts, "; ")
}

func unreachable(cause any) error { return fmt.Errorf("%w (%v)", ErrUnreachable, cause) }

// verify compares a digest with the content of a checksum file.
func verify(name, digest string, checksum []byte) error {
	fields := strings.Fields(strings.TrimPrefix(string(checksum), "\ufeff"))
	if len(fields) == 0 || !digestPattern.MatchString(strings.ToLower(fields[0])) {
		return fmt.Errorf("%s.sha256 holds no SHA-256 checksum; repair it at the source", name)
	}
	if !strings.EqualFold(fields[0], digest) {
		return fmt.Errorf("the download of %s is damaged: its SHA-256 checksum is %s, not the published %s; nothing was kept; try again, or repair it at the source",
			name, digest, fields[0])
	}
	return nil
}

func absentError(name string) error { return fmt.Errorf("%w (no %s)", errAbsent, name) }
