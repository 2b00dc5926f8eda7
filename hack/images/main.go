// Command images writes the two images of an installation, for this host's architecture, with no container engine.
package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/artifacts/images"
)

type options struct {
	version, wetdock, bundled, kubernetes, licence, out, suffix string
	compress                                                    bool
}

func main() {
	var o options
	flag.StringVar(&o.version, "version", "", "the images' tag, which is wetdock's version")
	flag.StringVar(&o.wetdock, "wetdock", "bin/wetdock", "the wetdock binary")
	flag.StringVar(&o.bundled, "bundled", "libexec/wetdock", "the directory of the bundled binaries")
	flag.StringVar(&o.kubernetes, "kubernetes", "", "Kubernetes versions, with spaces between; by default the newest tested one")
	flag.StringVar(&o.licence, "licence", "LICENSE", "wetdock's licence")
	flag.StringVar(&o.out, "out", "dist/images", "the directory for the archives")
	flag.StringVar(&o.suffix, "suffix", "", "text that follows the image's name in each archive's file name")
	flag.BoolVar(&o.compress, "compress", false, "compress the layers")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		return errors.New("the images take libraries from the host that builds them; build them on Linux")
	}
	if !regexp.MustCompile(`^\w[\w.-]{0,127}$`).MatchString(o.version) {
		return fmt.Errorf("the version %q cannot be an image's tag; use one such as 1.2.3", o.version)
	}
	service, err := o.serviceImage(ctx)
	if err != nil {
		return err
	}
	edge, err := o.edgeImage(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	return errors.Join(o.write("wetdock", service), o.write("wetdock-edge", edge))
}

// write writes an archive, unless the existing one was written from the same files.
func (o options) write(name string, image images.Image) error {
	name += o.suffix + ".tar"
	path, stampPath := filepath.Join(o.out, name), filepath.Join(o.out, "."+name+".stamp")
	want := fmt.Appendf(nil, "format 1\n%x\n", fingerprint(image))
	if have, _ := os.ReadFile(stampPath); string(have) == string(want) && exists(path) {
		return nil
	}
	progress("Writing " + image.Name + " to " + path)
	f, err := os.CreateTemp(o.out, "."+name+".")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	w := bufio.NewWriterSize(f, 1<<20)
	if err := cmp.Or(image.Write(w), w.Flush(), f.Chmod(0o644), f.Close(), os.RemoveAll(stampPath)); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return os.WriteFile(stampPath, want, 0o644)
}

// fingerprint changes when the image would. It identifies a file by its size and time, but wetdock by the name of its
// link, which contains its digest, because Go touches a binary that it finds up to date.
func fingerprint(image images.Image) []byte {
	h := sha256.New()
	fmt.Fprintf(h, "%v", image)
	for _, layer := range image.Layers[:len(image.Layers)-1] {
		for _, e := range layer {
			if info, err := os.Stat(e.From); err == nil {
				fmt.Fprintln(h, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return h.Sum(nil)
}

// releases returns the binaries of each wanted Kubernetes, by exact version, and fetches those that the cache lacks.
func (o options) releases(ctx context.Context) (map[string]map[string]string, error) {
	cache := binaries.Cache{Dir: binaries.DefaultDir(), Source: os.Getenv("WETDOCK_SOURCE")}
	wanted := strings.Fields(o.kubernetes)
	if len(wanted) == 0 {
		wanted = []string{""}
	}
	releases := map[string]map[string]string{}
	for _, want := range wanted {
		version, _, err := cache.Resolve(ctx, want)
		if err != nil {
			return nil, err
		}
		releases[version], err = cache.Kubernetes(ctx, version, runtime.GOARCH, append([]string{"kubelet", "kube-proxy"}, planeBinaries...),
			progress)
		if err != nil {
			return nil, err
		}
	}
	return releases, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func progress(line string) { fmt.Fprintln(os.Stderr, line) }
