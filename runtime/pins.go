// Package pins specifies exactly what the bundled binaries are built from, and embeds
// that in wetdock, so that they can be built where there is no checkout.
//
// The upstreams share one module, whose versions are also those of wetdock's go.mod, so that Go compiles each
// dependency once. It is stored as bundled.mod and bundled.sum because embedding does not reach into a
// directory that holds a go.mod. metrics-server has a module of its own, since it needs older Kubernetes libraries.
package pins

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

//go:embed *.mod *.sum coredns/main.go hello/main.go pause/main.go runc-wrapper/main.go
var files embed.FS

// The upstream releases. A test checks that they match what the modules require.
const (
	Etcd          = "3.7.4"
	Containerd    = "2.4.2"
	Runc          = "1.5.4"
	CNI           = "1.10.0"
	CoreDNS       = "1.14.7"
	MetricsServer = "0.8.1"
)

// Recipe builds the binaries of one module. Key hashes the names of this type, of Program and of their fields, so
// renaming any of them rebuilds every bundled binary.
type Recipe struct {
	Name    string
	Version string
	Module  string // the upstream; empty for wetdock's own binaries
	Ldflags string // beyond stripping
	// Cgo is set if the build needs a C compiler and libseccomp.
	Cgo      bool
	Programs []Program
}

// Program is one binary of a recipe.
type Program struct {
	Name    string
	Package string // an import path, or "main.go" for the file in the directory named like the recipe
	Tags    string
}

// Recipes lists every bundled binary.
func Recipes() []Recipe {
	const (
		containerd = "github.com/containerd/containerd/v2"
		cni        = "github.com/containernetworking/plugins"
		lean       = "urfave_cli_no_docs,no_btrfs,no_devmapper,no_zfs,no_tracing"
	)
	return []Recipe{{
		Name: "etcd", Version: Etcd, Module: "go.etcd.io/etcd/server/v3",
		Programs: []Program{{Name: "etcd", Package: "go.etcd.io/etcd/server/v3"}},
	}, {
		Name: "etcdutl", Version: Etcd, Module: "go.etcd.io/etcd/etcdutl/v3",
		Programs: []Program{{Name: "etcdutl", Package: "go.etcd.io/etcd/etcdutl/v3"}},
	}, {
		Name: "containerd", Version: Containerd, Module: containerd,
		Ldflags: "-X " + containerd + "/version.Version=v" + Containerd,
		Programs: []Program{
			{Name: "containerd", Package: containerd + "/cmd/containerd", Tags: lean},
			{Name: "ctr", Package: containerd + "/cmd/ctr", Tags: lean},
			{Name: "containerd-shim-runc-v2", Package: containerd + "/cmd/containerd-shim-runc-v2", Tags: "no_grpc"},
		},
	}, {
		Name: "runc", Version: Runc, Module: "github.com/opencontainers/runc", Cgo: true,
		Programs: []Program{{Name: "runc-upstream", Package: "github.com/opencontainers/runc", Tags: "seccomp,urfave_cli_no_docs,netgo,osusergo"}},
	}, {
		Name: "runc-wrapper", Version: "1",
		Programs: []Program{{Name: "runc", Package: "main.go"}},
	}, {
		Name: "cni", Version: CNI, Module: cni,
		Ldflags: "-X " + cni + "/pkg/utils/buildversion.BuildVersion=v" + CNI,
		Programs: []Program{
			{Name: "ptp", Package: cni + "/plugins/main/ptp"},
			{Name: "bridge", Package: cni + "/plugins/main/bridge"},
			{Name: "loopback", Package: cni + "/plugins/main/loopback"},
			{Name: "host-local", Package: cni + "/plugins/ipam/host-local"},
			{Name: "portmap", Package: cni + "/plugins/meta/portmap"},
		},
	}, {
		Name: "coredns", Version: CoreDNS, Module: "github.com/coredns/coredns",
		Programs: []Program{{Name: "coredns", Package: "main.go"}},
	}, {
		Name: "pause", Version: "1",
		Programs: []Program{{Name: "pause", Package: "main.go"}},
	}, {
		Name: "hello", Version: "1",
		Programs: []Program{{Name: "hello", Package: "main.go"}},
	}, {
		Name: "metrics-server", Version: MetricsServer, Module: "sigs.k8s.io/metrics-server",
		Ldflags:  "-X k8s.io/client-go/pkg/version.gitVersion=v" + MetricsServer,
		Programs: []Program{{Name: "metrics-server", Package: "sigs.k8s.io/metrics-server/cmd/metrics-server"}},
	}}
}

// Late reports whether a cluster becomes ready without the recipe's binaries, so that a first run need not wait for them.
func (r Recipe) Late() bool { return r.Name == "metrics-server" }

// Files returns the content of the directory to build in, by file name.
func (r Recipe) Files() map[string][]byte {
	out := map[string][]byte{"go.mod": []byte("module wetdock.local/" + r.Name + "\n\ngo 1.26.0\n")}
	if r.Module != "" {
		module := "bundled"
		if _, err := files.ReadFile(r.Name + ".mod"); err == nil {
			module = r.Name
		}
		out["go.mod"], _ = files.ReadFile(module + ".mod")
		out["go.sum"], _ = files.ReadFile(module + ".sum")
	}
	if main, err := files.ReadFile(r.Name + "/main.go"); err == nil {
		out["main.go"] = main
	}
	return out
}

// Key changes whenever the recipe or one of its files does.
func (r Recipe) Key() string {
	h := sha256.New()
	fmt.Fprintf(h, "%#v\n", r)
	content := r.Files()
	for _, name := range slices.Sorted(maps.Keys(content)) {
		fmt.Fprintf(h, "%s %d\n%s", name, len(content[name]), content[name])
	}
	return hex.EncodeToString(h.Sum(nil)[:6])
}
