package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/distribution/reference"
	"golang.org/x/term"
)

// engines are asked for an image in this order.
var engines = []string{"docker", "podman"}

const engineTimeout = 30 * time.Second

// Open returns the archive that a user names: "-" for stdin, a file, or else an image in Docker or Podman.
func Open(ctx context.Context, arg string, stdin io.Reader) (io.ReadCloser, error) {
	if arg == "-" {
		if f, ok := stdin.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
			return nil, errors.New("standard input is a terminal; pipe an archive into it, such as from docker save NAME:TAG")
		}
		return io.NopCloser(stdin), nil
	}
	info, err := os.Stat(arg)
	if err == nil && !info.IsDir() {
		return os.Open(arg)
	}
	// A directory may well have the name of the image that is built from it.
	notFile := fmt.Sprintf("there is no file %q", arg)
	if err == nil {
		notFile = fmt.Sprintf("%q is a directory, not an archive", arg)
	} else if errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	image, ok := imageName(arg)
	if !ok {
		return nil, fmt.Errorf("%s; name a Docker or OCI archive, - for standard input, or an image in Docker or Podman", notFile)
	}
	var reasons []string
	for _, engine := range engines {
		if err := checkEngineHas(ctx, engine, image); err != nil {
			reasons = append(reasons, engine+": "+err.Error())
			continue
		}
		return save(ctx, engine, image)
	}
	return nil, fmt.Errorf("%s, and no image %s (%s); build or pull it first, or name an archive", notFile, image, strings.Join(reasons, "; "))
}

// imageName returns the image that arg names. It adds a missing tag, since an engine would otherwise save all tags. A
// valid name cannot start with a dash, so no engine mistakes it for an option.
func imageName(arg string) (string, bool) {
	if slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz"}, func(ending string) bool { return strings.HasSuffix(arg, ending) }) {
		return "", false
	}
	ref, err := reference.ParseNormalizedNamed(arg)
	if err != nil {
		return "", false
	}
	if reference.IsNameOnly(ref) {
		arg += ":latest"
	}
	return arg, true
}

func checkEngineHas(ctx context.Context, engine, image string) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, engine, "image", "inspect", image)
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	if err := cmd.Run(); errors.Is(err, exec.ErrNotFound) {
		return errors.New("not installed")
	} else if err != nil {
		return commandError(err, &stderr)
	}
	return nil
}

// commandError returns the last line of a command's stderr, or err if the command printed nothing.
func commandError(err error, stderr *bytes.Buffer) error {
	if text := strings.TrimSpace(stderr.String()); text != "" {
		return errors.New(text[strings.LastIndexByte(text, '\n')+1:])
	}
	return err
}

// saveReader reads an engine's output. It returns an error instead of io.EOF if the engine fails.
type saveReader struct {
	stdout io.Reader
	cancel context.CancelFunc
	wait   func() error
}

func save(ctx context.Context, engine, image string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, engine, "save", image)
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%s save %s: %w", engine, image, err)
	}
	return &saveReader{stdout: stdout, cancel: cancel, wait: sync.OnceValue(func() error {
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("%s save %s: %w", engine, image, commandError(err, &stderr))
		}
		return io.EOF
	})}, nil
}

func (s *saveReader) Read(b []byte) (int, error) {
	n, err := s.stdout.Read(b)
	if err != nil {
		err = s.wait()
	}
	return n, err
}

func (s *saveReader) Close() error {
	s.cancel()
	_ = s.wait() // The engine fails if the reader stops early, which is of no interest.
	return nil
}
