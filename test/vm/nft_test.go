//go:build vm && linux

package vm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

// Each release of nft reserves more words and prints more JSON. Debian 13's runs on this kernel, since emulation is slow.
func TestEveryRuleSetLoadsInANewerNFT(t *testing.T) {
	dir, disk := t.TempDir(), filepath.Join(rig.Cache(), "vm", string(workstation), "disk")
	host.Run(t, "debugfs", "-R", "rdump /usr/lib/x86_64-linux-gnu /usr/sbin/nft "+dir, disk)
	libraries, bin := filepath.Join(dir, "x86_64-linux-gnu"), t.TempDir()
	wrapper := fmt.Sprintf("#!/bin/sh\nXTABLES_LIBDIR=%[1]q/xtables exec %[1]q/ld-linux-x86-64.so.2 --library-path %[1]q %[2]q/nft \"$@\"\n", libraries, dir)
	if err := os.WriteFile(filepath.Join(bin, "nft"), []byte(wrapper), 0o755); err != nil {
		t.Fatal(err)
	}
	inCheckout := host.WithEnv("PATH="+bin+":"+os.Getenv("PATH")).With("env", "-C", rig.Checkout(t))
	t.Log(inCheckout.Run(t, "nft", "--version"))

	const users = `{{$p := .ImportPath}}{{range .Imports}}{{if eq . "github.com/wetdock/wetdock/internal/linux/nft"}}{{$p}}{{end}}{{end}}`
	for name := range strings.FieldsSeq("./internal/linux/nft " + inCheckout.Run(t, "go", "list", "-f", users, "./internal/...")) {
		t.Run(filepath.Base(name), func(t *testing.T) { inCheckout.Run(t, "go", "test", "-count=1", name) })
	}
}
