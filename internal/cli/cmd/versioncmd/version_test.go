//go:build linux

package versioncmd_test

import (
	"testing"

	"github.com/wetdock/wetdock/internal/cli/clitest"
)

func TestVersionAndKubeconfig(t *testing.T) {
	w := clitest.New(t)
	w.Start("version").Exits(0).Prints("wetdock 1.0.0", "service 0.9.0")
	w.Start("version", "-o", "JSON").Exits(0).Prints(`"version": "1.0.0"`, `"id": "serviceone"`)
	w.Start("kubeconfig").Exits(0).PrintsOnly(string(w.ClientConfig))
}
