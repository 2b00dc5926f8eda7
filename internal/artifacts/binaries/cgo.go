package binaries

import (
	"context"
	"os/exec"
	"path/filepath"
	"runtime"
)

// triplet is Debian's name for the architecture's tools and libraries.
func (p platform) triplet() string {
	return map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[p.arch] + "-linux-gnu"
}

func (p platform) compiler() string {
	if p.arch == runtime.GOARCH {
		return "gcc"
	}
	return p.triplet() + "-gcc"
}

func (p platform) cgoEnvironment() []string {
	env := []string{"CGO_ENABLED=1", "CC=" + p.compiler()}
	if p.arch != runtime.GOARCH {
		env = append(env, "PKG_CONFIG_LIBDIR=/usr/lib/"+p.triplet()+"/pkgconfig")
	}
	return env
}

// staticLinkFlag makes the binary run on any joined machine. It is empty on RHEL and Arch, which have no static libseccomp.
func (p platform) staticLinkFlag(ctx context.Context) string {
	for _, library := range []string{"libc.a", "libseccomp.a"} {
		// gcc prints the bare name of a file that it cannot find.
		if path, _ := exec.CommandContext(ctx, p.compiler(), "-print-file-name="+library).Output(); !filepath.IsAbs(string(path)) {
			return ""
		}
	}
	return " -extldflags=-static"
}
