package agent

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const (
	pinnedLabel = "io.cri-containerd.pinned"
	// loadedFile lists the loaded archives that containerd holds. It exists once each archive has been tried.
	loadedFile = "loaded.json"
)

// maintainImages imports the loaded archives in order. It has its own goroutine, since one import may take minutes.
func (a *agent) maintainImages(ctx context.Context) error {
	retry := backoff{action: "import images"}
	for delay := time.Hour; pause.OrWake(ctx, delay, a.imagesChanged); {
		c := a.config.Load()
		waiting := a.kubeletAwaitsImages(c)
		err := a.importLoaded(ctx, c.Images)
		if waiting && !a.kubeletAwaitsImages(c) {
			wake(a.configChanged)
		}
		err = errors.Join(err, a.importBundled(ctx, agentapi.FileSystemImages))
		if slices.ContainsFunc(a.config.Load().Files, func(f agentapi.File) bool { return f.Name == agentapi.FileMetricsImage }) {
			err = errors.Join(err, a.importBundled(ctx, agentapi.FileMetricsImage))
		}
		delay = retry.next(err, time.Hour)
		if err != nil {
			delay *= 10
		}
	}
	return nil
}

// kubeletAwaitsImages reports whether this is a new node that has not tried the loaded archives yet. The service taints
// such a node too, but a pod that names the node or tolerates every taint would still pull the images from a registry.
func (a *agent) kubeletAwaitsImages(c *agentapi.MachineConfig) bool {
	return len(c.Images) > 0 && !exists(a.importStatePath(loadedFile))
}

// importStatePath returns the path of a state file about imports. The file is among containerd's data, and so is deleted with it.
func (a *agent) importStatePath(name string) string {
	return filepath.Join(a.dir.Containerd(), "wetdock-imported", name)
}

func (a *agent) importLoaded(ctx context.Context, wanted []agentapi.Image) error {
	var have []agentapi.Image
	_ = atomicfile.ReadJSON(a.importStatePath(loadedFile), &have) // Without the file, all archives are imported again.
	var done []agentapi.Image
	var errs error
	failed := map[string]string{}
	var retries []string
	overwritten := false // An archive that is imported late may have taken image names from the archives after it.
	redo := false        // An archive that failed may have taken image names from any other.
	for _, image := range wanted {
		if overwritten || !slices.Contains(have, image) {
			lostNames, err := a.importOrUndo(ctx, image)
			if err != nil {
				redo = redo || lostNames
				failed[image.SHA256] = err.Error()
				if _, retry := errors.AsType[retryableError](err); retry {
					retries = append(retries, image.SHA256)
				}
				errs = errors.Join(errs, err)
				continue
			}
			overwritten = true
		}
		done = append(done, image)
	}
	if len(have)+len(done) > 0 {
		errs = errors.Join(errs, a.syncDigestNames(ctx))
	}
	a.updateProgress(func(p *progress) {
		p.images = nil
		p.imageErrors, p.imageRetries = failed, retries
		p.imageSerial = 0
		for _, image := range wanted {
			p.imageSerial = max(p.imageSerial, image.Serial)
		}
		for _, image := range done {
			p.images = append(p.images, image.SHA256)
		}
	})
	if redo {
		done = nil
	}
	return errors.Join(errs, atomicfile.WriteJSON(a.importStatePath(loadedFile), done))
}

// retryableError is a failure to import for which the archive is not to blame.
type retryableError struct{ cause error }

func (e retryableError) Error() string { return "trying again: " + e.cause.Error() }
func (e retryableError) Unwrap() error { return e.cause }

// importOrUndo imports a loaded archive. containerd names an image before it unpacks it, so after a failure this removes
// the names that the archive has left. lostNames reports whether any of them had belonged to another image.
func (a *agent) importOrUndo(ctx context.Context, image agentapi.Image) (lostNames bool, err error) {
	before, err := a.pinnedImages(ctx)
	if err != nil {
		return false, retryableError{err}
	}
	var download *watchedReader
	err = a.importArchive(ctx, func() (io.ReadCloser, error) {
		body, err := a.service.Open(ctx, remote.Call{Route: agentapi.RouteImage, Args: []string{image.SHA256}})
		download = &watchedReader{ReadCloser: body}
		return download, err
	})
	if err == nil || remote.IsGone(err) {
		return false, err
	}
	after, listErr := a.pinnedImages(ctx)
	for name, digest := range after {
		if before[name] != digest {
			lostNames = lostNames || before[name] != ""
			if _, err := a.ctr(ctx, nil, "images", "remove", "--", name); err != nil {
				slog.Warn("cannot remove an image that failed to import", "image", name, "error", err)
			}
		}
	}
	if _, refused := errors.AsType[*exec.ExitError](err); !refused || listErr != nil || download.failed.Load() {
		err = retryableError{err}
	}
	return lostNames, err
}

// watchedReader remembers a failed read, which ctr would blame on the archive.
type watchedReader struct {
	io.ReadCloser
	failed atomic.Bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failed.Store(true)
	}
	return n, err
}

// pinnedImages returns the digest of each name that an import has created. It leaves out images that the kubelet has pulled.
func (a *agent) pinnedImages(ctx context.Context) (map[string]string, error) {
	if err := awaitContainerd(ctx); err != nil {
		return nil, err
	}
	table, err := a.ctr(ctx, nil, "images", "list", `labels."`+pinnedLabel+`"==pinned`)
	digests := map[string]string{}
	for line := range strings.Lines(table) {
		// The columns start with REF, TYPE and DIGEST.
		if columns := strings.Fields(line); len(columns) > 2 && strings.HasPrefix(columns[2], "sha256:") {
			digests[columns[0]] = columns[2]
		}
	}
	return digests, err
}

// importBundled imports an archive that comes with the binaries, unless the same archive was already imported.
func (a *agent) importBundled(ctx context.Context, name string) error {
	target, err := os.Readlink(filepath.Join(a.dir.Bin(), name))
	if err != nil {
		return err
	}
	if before, _ := os.ReadFile(a.importStatePath(name)); string(before) == target {
		return nil
	}
	if err := a.importArchive(ctx, func() (io.ReadCloser, error) { return os.Open(target) }); err != nil {
		return fmt.Errorf("import %s: %w", name, err)
	}
	return atomicfile.WriteDerived(a.importStatePath(name), []byte(target), 0o600)
}

// importArchive pins what it imports, so that the kubelet never collects an image that no registry has.
func (a *agent) importArchive(ctx context.Context, open func() (io.ReadCloser, error)) error {
	if err := awaitContainerd(ctx); err != nil {
		return err
	}
	archive, err := open()
	if err != nil {
		return err
	}
	defer archive.Close()
	plain, err := decompressed(archive)
	if err != nil {
		return err
	}
	// By default ctr also wants compatible platforms, such as 386, which an archive lists but does not hold.
	_, err = a.ctr(ctx, plain, "images", "import", "--local", "--platform", "linux/"+runtime.GOARCH,
		"--label", pinnedLabel+"=pinned", "--label", "io.cri-containerd.image=managed", "-")
	if err != nil && strings.Contains(err.Error(), "image might be filtered out") {
		return fmt.Errorf("the archive has no image for linux/%[1]s; build or pull it with --platform linux/%[1]s: %w", runtime.GOARCH, err)
	}
	return err
}

func (a *agent) ctr(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	args = append([]string{"--address", node.Socket, "--connect-timeout", "2m", "--namespace", "k8s.io"}, args...)
	cmd := exec.CommandContext(ctx, filepath.Join(a.dir.Bin(), "ctr"), args...)
	cmd.Stdin = stdin
	cmd.Env = []string{"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1"}
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if err != nil {
		lines := bytes.Split(bytes.TrimSpace(out), []byte("\n"))
		return "", fmt.Errorf("%.300s (%w)", lines[len(lines)-1], err)
	}
	return string(out), nil
}

// decompressed undoes the gzip that an archive may have, which ctr does not.
func decompressed(archive io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(archive, 256<<10)
	if magic, _ := r.Peek(2); string(magic) == "\x1f\x8b" {
		return gzip.NewReader(r)
	}
	return r, nil
}

func awaitContainerd(ctx context.Context) error {
	return poll.Until(ctx, 10*time.Millisecond, 2*time.Minute, func() error {
		conn, err := net.Dial("unix", node.Socket)
		if err != nil {
			return errors.New("containerd does not answer")
		}
		return conn.Close()
	})
}
