package artifacts

import (
	"context"
	"errors"
	"os"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/artifacts/images"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const bundledKey = "bundled-"

// bundled returns wetdock and the binaries that come with it. Those that run as pods are packed into images.
func (s *Manager) bundled(ctx context.Context, arch string, progress binaries.Progress) (Set, error) {
	return s.ensureSet(ctx, bundledKey+s.Self.SHA256+"-"+arch, progress, func(ctx context.Context, progress binaries.Progress) (Set, error) {
		wetdock, err := s.Wetdock(arch)
		if err != nil {
			return nil, err
		}
		paths, err := s.Cache.Bundled(ctx, arch, progress)
		if err != nil {
			return nil, err
		}
		system, err := s.pack(agentapi.FileSystemImages, arch, paths, images.Pause, images.Hello, images.DNS)
		if err != nil {
			return nil, err
		}
		for _, packed := range []string{"pause", "hello", "coredns", "metrics-server"} {
			delete(paths, packed)
		}
		set, err := s.add(paths)
		if err != nil {
			return nil, err
		}
		set[wetdock.Name], set[system.Name] = wetdock, system
		return set, nil
	})
}

// Late returns the image of metrics-server, which a node can start without. Call it after Plane or Node. It fails with
// binaries.ErrNotBuilt during the first run from a source checkout.
func (s *Manager) Late(ctx context.Context, arch string, progress binaries.Progress) (Set, error) {
	return s.ensureSet(ctx, bundledKey+s.Self.SHA256+"-"+arch+"-late", progress, func(context.Context, binaries.Progress) (Set, error) {
		paths, err := s.Cache.Late(arch)
		if err != nil {
			return nil, err
		}
		image, err := s.pack(agentapi.FileMetricsImage, arch, paths, images.MetricsServer)
		return Set{image.Name: image}, err
	})
}

func (s *Manager) pack(name, arch string, paths map[string]string, refs ...string) (binaries.File, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return binaries.File{}, err
	}
	f, err := os.CreateTemp(s.dir, bundledKey+"scratch-*") // Prune removes a file that a crash leaves behind.
	if err != nil {
		return binaries.File{}, err
	}
	defer os.Remove(f.Name())
	if err := errors.Join(images.WriteSystem(f, arch, paths, refs...), f.Chmod(0o755), f.Close()); err != nil {
		return binaries.File{}, err
	}
	return s.Store.Add(name, f.Name())
}
