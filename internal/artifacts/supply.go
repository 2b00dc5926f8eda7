package artifacts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Set holds files by name.
type Set = map[string]binaries.File

// The upstream binaries, by where they run.
var (
	PlaneBinaries = []string{binaries.APIServer, binaries.ControllerManager, binaries.Scheduler}
	NodeBinaries  = []string{"kubelet", "kube-proxy"}
)

// binarySize is roughly the disk space that an upstream binary takes.
const binarySize = 80 << 20

// Manager fetches binaries into the home, and returns them by role. It is safe for concurrent use.
type Manager struct {
	Cache binaries.Cache
	Store *binaries.Store
	Self  binaries.File // the running wetdock
	// CheckDisk, if set, returns an error if further Kubernetes binaries of this size do not fit.
	CheckDisk func(bytes int64) error

	dir    string // holds a JSON file for each set
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu   sync.Mutex
	jobs map[string]*job // a finished job stays, and caches its result

	options sync.Map // Options by version
}

// Open puts the running wetdock into the home.
func Open(h home.Home, cache binaries.Cache) (*Manager, error) {
	store := &binaries.Store{Dir: h.Binaries()}
	if cache.Behind == installation.Cache {
		store.Fixed = installation.Prefix
	}
	s := &Manager{Cache: cache, Store: store, dir: filepath.Join(h.Host(), "sets"), jobs: map[string]*job{}}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s.Self, err = s.Store.Add(agentapi.FileWetdock, self)
	if err != nil {
		return nil, fmt.Errorf("copy wetdock into %s: %w", h, err)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Close cancels the running fetches, and waits for them.
func (s *Manager) Close() {
	s.cancel()
	s.wg.Wait()
}

// SelfPath is the home's copy of the running wetdock.
func (s *Manager) SelfPath() string { return s.Store.Path(s.Self) }

// Resolve turns a requested version into an exact one, with a notice if that version is untested.
func (s *Manager) Resolve(ctx context.Context, want string, progress binaries.Progress) (version, notice string, err error) {
	answer, err := await(ctx, s, "resolve-"+want, resultTTL, progress,
		func(ctx context.Context, _ binaries.Progress) (answer [2]string, err error) {
			answer[0], answer[1], err = s.Cache.Resolve(ctx, want)
			return answer, err
		})
	return answer[0], answer[1], err
}

// Plane returns the binaries of a control plane on this host.
func (s *Manager) Plane(ctx context.Context, version string, progress binaries.Progress) (Set, error) {
	upstream, err := s.upstream(ctx, "plane", version, runtime.GOARCH, PlaneBinaries, progress)
	if err != nil {
		return nil, err
	}
	bundled, err := s.bundled(ctx, runtime.GOARCH, progress)
	if err != nil {
		return nil, err
	}
	set := maps.Clone(upstream)
	set[binaries.Etcd] = bundled[binaries.Etcd]
	set[binaries.EtcdTool] = bundled[binaries.EtcdTool]
	set[agentapi.FileWetdock] = s.Self
	return set, nil
}

// Node returns all files that a machine needs, sorted by name.
func (s *Manager) Node(ctx context.Context, version, arch string, progress binaries.Progress) ([]agentapi.File, error) {
	bundled, err := s.bundled(ctx, arch, progress)
	if err != nil {
		return nil, err
	}
	upstream, err := s.upstream(ctx, "node", version, arch, NodeBinaries, progress)
	if err != nil {
		return nil, err
	}
	late, err := s.Late(ctx, arch, progress)
	if err != nil && !errors.Is(err, binaries.ErrNotBuilt) {
		return nil, err
	}
	set := maps.Clone(bundled)
	maps.Copy(set, upstream)
	maps.Copy(set, late)
	delete(set, binaries.Etcd)
	delete(set, binaries.EtcdTool)
	var files []agentapi.File
	for _, name := range slices.Sorted(maps.Keys(set)) {
		files = append(files, agentapi.File(set[name]))
	}
	return files, nil
}

// Wetdock returns the wetdock binary for an architecture, if the service has it.
func (s *Manager) Wetdock(arch string) (binaries.File, error) {
	if arch == runtime.GOARCH {
		return s.Self, nil
	}
	path, err := s.Cache.Wetdock(arch)
	if err != nil {
		return binaries.File{}, err
	}
	return s.Store.Add(agentapi.FileWetdock, path)
}

func (s *Manager) upstream(ctx context.Context, role, version, arch string, names []string, progress binaries.Progress) (Set, error) {
	return s.ensureSet(ctx, role+"-"+version+"-"+arch, progress, func(ctx context.Context, progress binaries.Progress) (Set, error) {
		if s.CheckDisk != nil {
			if err := s.CheckDisk(int64(len(names)) * binarySize); err != nil {
				return nil, fmt.Errorf("fetch Kubernetes %s: %w", version, err)
			}
		}
		paths, err := s.Cache.Kubernetes(ctx, version, arch, names, progress)
		if err != nil {
			return nil, err
		}
		return s.add(paths)
	})
}

func (s *Manager) add(paths map[string]string) (Set, error) {
	set := Set{}
	for name, path := range paths {
		f, err := s.Store.Add(name, path)
		if err != nil {
			return nil, fmt.Errorf("keep %s: %w", name, err)
		}
		set[name] = f
	}
	return set, nil
}
