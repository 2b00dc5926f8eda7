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

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const (
	pinnedLabel = "io.cri-containerd.pinned"
	// loadedRecord lists the loaded archives that containerd holds. It is there once each has been tried.
	loadedRecord = "loaded.json"
)

// keepImages imports the loaded archives in order, apart from all else: one may take minutes.
func (a *agent) keepImages(ctx context.Context) error {
	pace := pacer{what: "import images"}
	for delay := time.Hour; pause.OrWake(ctx, delay, a.imagesChanged); {
		c := a.config.Load()
		held := a.holdsKubelet(c)
		err := a.importLoaded(ctx, c.Images)
		if held && !a.holdsKubelet(c) {
			wake(a.configChanged)
		}
		err = errors.Join(err, a.importBundled(ctx, agentapi.FileSystemImages))
		if slices.ContainsFunc(a.config.Load().Files, func(f agentapi.File) bool { return f.Name == agentapi.FileMetricsImage }) {
			err = errors.Join(err, a.importBundled(ctx, agentapi.FileMetricsImage))
		}
		if delay = pace.after(err, time.Hour); err != nil {
			delay *= 10
		}
	}
	return nil
}

// holdsKubelet reports whether this is a new node that has yet to try the loaded archives. The service taints it too,
// but a pod that names the node or tolerates every taint would still ask a registry for them.
func (a *agent) holdsKubelet(c *agentapi.MachineConfig) bool {
	return len(c.Images) > 0 && !exists(a.imported(loadedRecord))
}

// imported is the record of what containerd was given. It lives, and so dies, with containerd's data.
func (a *agent) imported(name string) string {
	return filepath.Join(a.dir.Containerd(), "wetdock-imported", name)
}

func (a *agent) importLoaded(ctx context.Context, wanted []agentapi.Image) error {
	var have []agentapi.Image
	_ = atomicfile.ReadJSON(a.imported(loadedRecord), &have) // Without the record, all are imported again.
	var done []agentapi.Image
	var errs error
	failed := map[string]string{}
	overwritten := false // An archive that comes late may have taken names from those after it.
	redo := false        // One that failed may have taken names from any other.
	for _, image := range wanted {
		if overwritten || !slices.Contains(have, image) {
			lostNames, err := a.importOrUndo(ctx, image)
			if err != nil {
				redo = redo || lostNames
				failed[image.SHA256], errs = err.Error(), errors.Join(errs, err)
				continue
			}
			overwritten = true
		}
		done = append(done, image)
	}
	if len(have)+len(done) > 0 {
		errs = errors.Join(errs, a.syncDigestNames(ctx))
	}
	a.note(func(p *progress) {
		p.images, p.imageErrors, p.imageSerial = nil, failed, 0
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
	return errors.Join(errs, atomicfile.WriteJSON(a.imported(loadedRecord), done))
}

// importOrUndo imports a loaded archive. containerd names an image before it unpacks it, so after a failure this removes
// the names that the archive has left, and reports whether any of them had been another image's.
func (a *agent) importOrUndo(ctx context.Context, image agentapi.Image) (lostNames bool, err error) {
	before, err := a.pinnedImages(ctx)
	if err != nil {
		return false, fmt.Errorf("%s%w", v1.ImageRetryPrefix, err)
	}
	var download *watchedReader
	err = a.importArchive(ctx, func() (io.ReadCloser, error) {
		body, err := a.service.Open(ctx, remote.Call{Route: agentapi.RouteImage, Args: []string{image.SHA256}})
		download = &watchedReader{ReadCloser: body}
		return download, err
	})
	if err == nil || remote.Gone(err) {
		return false, err
	}
	after, unlisted := a.pinnedImages(ctx)
	for name, digest := range after {
		if before[name] != digest {
			lostNames = lostNames || before[name] != ""
			if _, err := a.ctr(ctx, nil, "images", "remove", "--", name); err != nil {
				slog.Warn("cannot remove an image that failed to import", "image", name, "error", err)
			}
		}
	}
	if _, refused := errors.AsType[*exec.ExitError](err); !refused || unlisted != nil || download.broke.Load() {
		err = fmt.Errorf("%s%w", v1.ImageRetryPrefix, err)
	}
	return lostNames, err
}

// watchedReader remembers a failed read, which ctr would blame on the archive.
type watchedReader struct {
	io.ReadCloser
	broke atomic.Bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.broke.Store(true)
	}
	return n, err
}

// pinnedImages returns the digest of each name that an import has made. What the kubelet has pulled is not among them.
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

// importBundled imports one of the archives among the programs, unless that very one has been.
func (a *agent) importBundled(ctx context.Context, name string) error {
	target, err := os.Readlink(filepath.Join(a.dir.Bin(), name))
	if err != nil {
		return err
	}
	if before, _ := os.ReadFile(a.imported(name)); string(before) == target {
		return nil
	}
	if err := a.importArchive(ctx, func() (io.ReadCloser, error) { return os.Open(target) }); err != nil {
		return fmt.Errorf("import %s: %w", name, err)
	}
	return atomicfile.WriteDerived(a.imported(name), []byte(target), 0o600)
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
	// By default ctr also wants the platforms that this one can run, such as 386, which an archive lists and does not hold.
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
	cmd.Stdin, cmd.Env, cmd.WaitDelay = stdin, []string{"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1"}, time.Second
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
	for deadline := time.Now().Add(2 * time.Minute); ; {
		conn, err := net.Dial("unix", node.Socket)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) || !pause.For(ctx, 10*time.Millisecond) {
			return errors.New("containerd does not answer")
		}
	}
}
