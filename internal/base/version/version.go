// Package version reports the version of this wetdock binary.
package version

import (
	"runtime/debug"
	"strings"
)

const unstamped = "dev"

// Version is set by the linker in builds that make runs.
var Version = unstamped

// String returns the version, with no leading "v". If the linker set none, as after go install, it returns the version
// that the Go toolchain recorded, if any.
func String() string {
	info, _ := debug.ReadBuildInfo()
	return choose(Version, info)
}

func choose(stamp string, info *debug.BuildInfo) string {
	if stamp == unstamped && info != nil && strings.HasPrefix(info.Main.Version, "v") {
		stamp = info.Main.Version
	}
	return strings.TrimPrefix(stamp, "v")
}
