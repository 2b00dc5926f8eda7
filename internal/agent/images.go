package agent

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/pause"
	"github.com/wetdock/wetdock/internal/wire"
)

// keepImages imports the loaded archives in order, apart from all else: one may take minutes.
func (a *agent) keepImages(ctx context.Context) error {
	pace := pacer{what: "import images"}
	for delay := time.Hour; pause.OrWake(ctx, delay, a.imagesChanged); {
		err := a.importLoaded(ctx, a.config.Load().Images)
		for _, name := range []string{wire.FileSystemImages, wire.FileMetricsImage} {
			err = errors.Join(err, a.importBundled(ctx, name))
		}
		if delay = pace.after(err, time.Hour); err != nil {
			delay *= 10
		}
	}
	return nil
}

// imported is the record of what containerd was given. It lives, and so dies, with containerd's data.
func (a *agent) imported(name string) string {
	return filepath.Join(a.dir.Containerd(), "wetdock-imported", name)
}

func (a *agent) importLoaded(ctx context.Context, wanted []wire.Image) error {
	var have []wire.Image
	_ = atomicfile.ReadJSON(a.imported("loaded.json"), &have) // Without the record, all are imported again.
	var done []wire.Image
	var errs error
	failed := map[string]string{}
	overwritten := false // An archive that comes late may have taken names from those after it.
	for _, image := range wanted {
		if overwritten || !slices.Contains(have, image) {
			err := a.importArchive(ctx, func() (io.ReadCloser, error) {
				return a.service.Open(ctx, remote.Call{Route: wire.RouteImage, Args: []string{image.SHA256}})
			})
			if err != nil {
				failed[image.SHA256], errs = err.Error(), errors.Join(errs, err)
				continue
			}
			overwritten = true
		}
		done = append(done, image)
	}
	a.note(func(p *progress) {
		p.images, p.imageErrors = nil, failed
		for _, image := range done {
			p.images = append(p.images, image.SHA256)
		}
	})
	return errors.Join(errs, atomicfile.WriteJSON(a.imported("loaded.json"), done))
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
	cmd := exec.CommandContext(ctx, filepath.Join(a.dir.Bin(), "ctr"), "--address", node.Socket, "--connect-timeout", "2m", "--namespace", "k8s.io",
		"images", "import", "--local", "--label", "io.cri-containerd.pinned=pinned", "--label", "io.cri-containerd.image=managed", "-")
	cmd.Stdin, cmd.Env, cmd.WaitDelay = plain, []string{"CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1"}, time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		lines := bytes.Split(bytes.TrimSpace(out), []byte("\n"))
		return fmt.Errorf("%.300s (%w)", lines[len(lines)-1], err)
	}
	return nil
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
