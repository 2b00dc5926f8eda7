package preflight

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// feature is a kernel feature. It is probed by using it, since it may be built in, a module, or forbidden.
type feature struct {
	name    string
	modules []string
	try     func(context.Context) error
}

type failedFeature struct {
	feature
	err error
}

// ruleSample uses each kind of expression that wetdock's and kube-proxy's rules need a module for.
const ruleSample = `table inet probe {
	chain filter { type filter hook prerouting priority 0; ct state new fib daddr type local numgen random mod 2 0 reject with icmpx type admin-prohibited; }
	chain source { type nat hook postrouting priority 100; masquerade; }
	chain destination { type nat hook prerouting priority -100; dnat ip to 192.0.2.1; }
}
`

func neededFeatures(n Needs, haveNFT bool) []feature {
	link := func(l netlink.Link) feature {
		l.Attrs().Name = l.Type()
		return feature{l.Type() + " links", []string{l.Type()}, func(context.Context) error { return netlink.LinkAdd(l) }}
	}
	features := []feature{link(&netlink.Veth{PeerName: "peer"}), link(&netlink.Bridge{}), {"XFRM policies", []string{"xfrm_user"}, tryXFRM}}
	if haveNFT {
		modules := []string{"nf_tables", "nft_ct", "nft_fib_inet", "nft_numgen", "nft_reject_inet", "nft_chain_nat", "nft_nat", "nft_masq"}
		features = append(features, feature{"nftables with address translation", modules, tryRules})
	}
	if n.Nodes {
		features = append(features, feature{"overlayfs", []string{"overlay"}, func(context.Context) error { return withOverlay(nil) }})
	}
	if n.Joined {
		features = append(features, link(&netlink.Vxlan{VxlanId: 1}), feature{"tun devices", []string{"tun"}, tryTun})
	}
	return features
}

func tryRules(ctx context.Context) error {
	if err := nft.Run(ctx, ruleSample); err != nil {
		line, _, _ := strings.Cut(err.Error(), "\n") // The rest quotes the sample.
		return errors.New(line)
	}
	return nil
}

// tryXFRM probes for the policies that block packets after a flush of nftables.
func tryXFRM(context.Context) error {
	_, err := netlink.XfrmPolicyList(netlink.FAMILY_V4)
	return err
}

func tryTun(context.Context) error {
	f, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return f.Close()
}

// probeFeatures tries each feature in a temporary network namespace. It loads modules only for a feature that failed.
func probeFeatures(ctx context.Context, features []feature, load func(context.Context, []string)) (failed []failedFeature) {
	err := inNewNamespace(func() {
		for _, f := range features {
			err := f.try(ctx)
			if err != nil && !errors.Is(err, unix.EPERM) && ctx.Err() == nil {
				load(ctx, f.modules)
				err = f.try(ctx)
			}
			if err != nil {
				failed = append(failed, failedFeature{f, err})
			}
		}
	})
	if err != nil {
		return []failedFeature{{feature{name: "network namespaces"}, err}}
	}
	return failed
}

func inNewNamespace(f func()) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		own, err := os.Open("/proc/thread-self/ns/net")
		if err == nil {
			defer own.Close()
			err = unix.Unshare(unix.CLONE_NEWNET)
		}
		if err == nil {
			f()
			// The thread switches back, because it may be the main thread, whose namespace /proc shows for the whole process.
			if err = unix.Setns(int(own.Fd()), unix.CLONE_NEWNET); err == nil {
				runtime.UnlockOSThread()
			}
		}
		done <- err
	}()
	return <-done
}

// modprobe ignores errors: the second try of the feature shows whether it helped.
func modprobe(ctx context.Context, modules []string) {
	_ = exec.CommandContext(ctx, "modprobe", append([]string{"-q", "-a"}, modules...)...).Run()
}

func (f feature) remedy(kernel string) string {
	if strings.Contains(kernel, "-microsoft-standard") {
		return "in Windows, run wsl --update and then wsl --shutdown"
	}
	if len(f.modules) == 0 {
		return "boot your distribution's standard kernel"
	}
	return fmt.Sprintf("install the running kernel's modules (%s), or reboot if the kernel was upgraded", strings.Join(f.modules, ", "))
}
