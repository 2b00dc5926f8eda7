package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/installation"
)

const (
	bundledDir = "/usr/local/libexec/wetdock"
	noticesDir = "/usr/share/doc"
)

// planeBinaries are the upstream binaries that run in the image. The others are only served to machines.
var planeBinaries = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// serviceImage orders its layers from the least to the most often changed.
func (o options) serviceImage(ctx context.Context) (images.Image, error) {
	bundled, err := o.bundledLayer()
	if err != nil {
		return images.Image{}, err
	}
	releases, err := o.releases(ctx)
	if err != nil {
		return images.Image{}, err
	}
	layers, run := []images.Layer{bundled}, []string{}
	for _, version := range slices.Sorted(maps.Keys(releases)) {
		var layer images.Layer
		for _, name := range slices.Sorted(maps.Keys(releases[version])) {
			from, inPlane := releases[version][name], slices.Contains(planeBinaries, name)
			entries, err := binaryEntries(path.Join(installation.Cache, "kubernetes", "linux-"+runtime.GOARCH, version, name), from, inPlane)
			if err != nil {
				return images.Image{}, err
			}
			layer = append(layer, entries...)
			if inPlane {
				run = append(run, from)
			}
		}
		layers = append(layers, layer)
	}
	base, err := fromHost(ctx, run, nil)
	if err != nil {
		return images.Image{}, err
	}
	roots, err := publicRoots()
	if err != nil {
		return images.Image{}, err
	}
	return o.image("wetdock", installation.User, append(base, roots...), layers...)
}

func (o options) edgeImage(ctx context.Context) (images.Image, error) {
	places := []string{"/usr/sbin/nft", "/sbin/nft", "/usr/bin/nft"}
	i := slices.IndexFunc(places, exists)
	if i < 0 {
		return images.Image{}, errors.New("the edge's image takes nft from this host, which has none; install nftables")
	}
	// nft looks up protocol names in /etc/protocols.
	base, err := fromHost(ctx, places[i:i+1], images.Layer{
		{Path: "/usr/sbin/nft", From: places[i], Mode: 0o755},
		{Path: "/etc/protocols", From: "/etc/protocols", Mode: 0o644},
	})
	if err != nil {
		return images.Image{}, err
	}
	return o.image("wetdock-edge", 0, base)
}

// image adds what both images have: a minimal root file system, and wetdock as the last layer.
func (o options) image(name string, user int, base images.Layer, layers ...images.Layer) (images.Image, error) {
	wetdock, err := binaryEntries(installation.Binary, o.wetdock, true)
	base = append(base,
		images.Entry{Path: "/tmp", Mode: fs.ModeDir},
		images.Entry{Path: "/etc/passwd", Mode: 0o644,
			Data: fmt.Appendf(nil, "root:x:0:0::/tmp:\nwetdock:x:%d:%[1]d::/tmp:\n", installation.User)},
		images.Entry{Path: "/etc/group", Mode: 0o644, Data: fmt.Appendf(nil, "root:x:0:\nwetdock:x:%d:\n", installation.User)},
		images.Entry{Path: noticesDir + "/wetdock/LICENSE", Mode: 0o644, From: o.licence},
	)
	return images.Image{
		Name: "wetdock.local/" + name + ":" + o.version, Arch: runtime.GOARCH, Compress: o.compress,
		Layers: slices.Concat([]images.Layer{base}, layers, []images.Layer{wetdock}),
		Config: oci.ImageConfig{
			User: fmt.Sprintf("%d:%[1]d", user), WorkingDir: "/", Entrypoint: []string{installation.Binary},
			Env:    []string{"PATH=/usr/local/bin:/usr/sbin"},
			Labels: map[string]string{oci.AnnotationTitle: name, oci.AnnotationVersion: o.version},
		},
	}, err
}

func (o options) bundledLayer() (layer images.Layer, _ error) {
	files, err := os.ReadDir(o.bundled)
	if err != nil {
		return nil, fmt.Errorf(`read the bundled binaries: %w; run "make build"`, err)
	}
	for _, f := range files {
		entries, err := binaryEntries(path.Join(bundledDir, f.Name()), filepath.Join(o.bundled, f.Name()), f.Name() == "etcd" ||
			f.Name() == "etcdutl")
		if err != nil {
			return nil, err
		}
		layer = append(layer, entries...)
	}
	return layer, nil
}

// binaryEntries returns the entries that copy a binary. A binary that control planes run is also linked under its digest.
func binaryEntries(to, from string, inPlane bool) (images.Layer, error) {
	layer := images.Layer{{Path: to, From: from, Mode: 0o755}}
	if !inPlane {
		return layer, nil
	}
	f, err := os.Open(from)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	sum, err := digest.FromReader(f)
	if err != nil {
		return nil, err
	}
	file := binaries.File{Name: path.Base(to), SHA256: sum.Encoded()}
	return append(layer, images.Entry{Path: path.Join(installation.Binaries, file.Rel()), Link: to}), nil
}
