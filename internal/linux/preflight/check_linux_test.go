package preflight

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func expectAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestAFitHostPassesAndKeepsNoTrace(t *testing.T) {
	const state = "ip link; nft list ruleset; ss -ltn"
	dir, before := t.TempDir(), nstest.Self(t).Run(state)
	_, err := Check(t.Context(), Needs{
		Home: filepath.Join(dir, "not", "yet"), Listen: []string{"127.0.0.1:7443"}, Joined: true,
		MemoryBytes: 1 << 20, DiskBytes: 1 << 20, Ranges: []netip.Prefix{netip.MustParsePrefix("10.208.0.0/13")},
	})
	if err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 || nstest.Self(t).Run(state) != before {
		t.Errorf("something is left: %v\n%s", left, nstest.Self(t).Run(state))
	}
}

func TestAllFailuresComeAtOnce(t *testing.T) {
	host := nstest.NewHost(t)
	host.Listen("127.0.0.1:7443")
	host.Listen(":6443")
	host.Run("ip link add vpn0 type bridge; ip link set vpn0 up; ip route add 10.0.0.0/8 dev vpn0 table 52")
	kubelet := startAs(t, host, "kubelet")
	err := netns.Do(host.Path(), func() error {
		_, err := Check(t.Context(), Needs{
			Home: t.TempDir(), Listen: []string{"127.0.0.1:7443", "192.0.2.1:7443", "7443"}, Joined: true,
			MemoryBytes: 1 << 60, DiskBytes: 1 << 60, Ranges: []netip.Prefix{netip.MustParsePrefix("10.208.0.0/13")},
		})
		return err
	})
	expectAll(t, fmt.Sprint(err), "8 problems", "127.0.0.1:7443 is in use", "192.0.2.1:7443 is not an address of this host",
		`cannot listen on "7443"`, "6443, which the agent needs", fmt.Sprint("as process ", kubelet), "of memory is available",
		"free some space", "10.0.0.0/8 on the link vpn0 in table 52")
	if findKubelet() != 0 {
		t.Error("a kubelet in another namespace was counted")
	}
}

// startAs runs an idle process under the given name.
func startAs(t *testing.T, host *nstest.Host, name string) (pid int) {
	cmd := exec.Command("sh", "-c", `printf "$0" > /proc/$$/comm; echo; read line`, name)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	if err := netns.Do(host.Path(), cmd.Start); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid
}

func TestEvaluate(t *testing.T) {
	for want, change := range map[string]func(*facts){
		"run it with sudo":                func(f *facts) { *f = facts{kernel: f.kernel} },
		"Linux 5.10.0-28-amd64 is too":    func(f *facts) { f.kernel = "5.10.0-28-amd64" },
		"distribution's nftables package": func(f *facts) { f.noNFT = true },
		"modules (veth), or reboot": func(f *facts) {
			f.features = []failedFeature{{feature{name: "veth links", modules: []string{"veth"}}, unix.EOPNOTSUPP}}
		},
		"in Windows, run wsl --update": func(f *facts) {
			f.kernel = "5.15.167.4-microsoft-standard-WSL2"
			f.features = []failedFeature{{feature{name: "nftables", modules: []string{"nft_fib_inet"}}, unix.ENOENT}}
		},
		"not allowed to use network":   func(f *facts) { f.features = []failedFeature{{feature{name: "network namespaces"}, unix.EPERM}} },
		"nsenter --net":                func(f *facts) { f.cgroups = cgroups{} },
		"cgroup is read-only":          func(f *facts) { f.cgroups.readOnly = true },
		"add cgroup_enable=memory to":  func(f *facts) { f.cgroups.controllers = []string{"cpu", "cpuset", "pids"} },
		"off: cpuacct, devices, freez": func(f *facts) { f.cgroups.unified = false },
		"300 MiB of memory is availab": func(f *facts) { f.memory = 300 << 20 },
		"noexec":                       func(f *facts) { f.home.noExec = true },
		"overlayfs cannot use":         func(f *facts) { f.home.overlayErr = unix.EINVAL },
		"warning: /h is kept in mem":   func(f *facts) { f.home.inMemory = true },
		"warning: fs.inotify.max_user_instances is 128 and cannot be raised from here, so pods may fail to start; on the host, run sysctl -w fs.inotify.max_user_instances=256": func(f *facts) {
			f.limits = []shortfall{{limits[0], 128, 256}}
		},
	} {
		f := facts{
			root: true, kernel: "5.13.0", memory: 2 << 30, cgroups: cgroups{unified: true, controllers: []string{"cpu", "cpuset", "memory", "pids"}},
		}
		change(&f)
		warnings, found := evaluate(Needs{Home: "/h", Nodes: true, MemoryBytes: 1 << 30}, f)
		for _, w := range warnings {
			found = append(found, "warning: "+w)
		}
		if len(found) != 1 || !strings.Contains(found[0], want) {
			t.Errorf("got %q, want only %q", found, want)
		}
	}
}

func TestModulesAreLoadedOnlyForWhatFails(t *testing.T) {
	var loaded []string
	failed := probeFeatures(t.Context(), []feature{
		{"built in", []string{"a"}, func(context.Context) error { return nil }},
		{"a module", []string{"b"}, func(context.Context) error {
			if slices.Contains(loaded, "b") {
				return nil
			}
			return unix.ENODEV
		}},
		{"absent", []string{"c"}, func(context.Context) error { return unix.ENODEV }},
		{"forbidden", []string{"d"}, func(context.Context) error { return unix.EPERM }},
	}, func(_ context.Context, modules []string) { loaded = append(loaded, modules...) })
	if !slices.Equal(loaded, []string{"b", "c"}) || len(failed) != 2 || failed[0].name != "absent" || failed[1].name != "forbidden" {
		t.Errorf("loaded %v; failed %v", loaded, failed)
	}
}

func TestHomesOnOtherFileSystems(t *testing.T) {
	dir := t.TempDir()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread is never unlocked, so it exits with the goroutine, and its mounts disappear.
		done <- func() error {
			if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
				return err
			}
			script := `mount --make-rprivate /; mount -t tmpfs tmpfs "$0"; cd "$0"; mkdir l u w overlay noexec 'a,b:c'; touch file
				mount -t overlay -o lowerdir=l,upperdir=u,workdir=w overlay overlay; mount -t tmpfs -o noexec tmpfs noexec`
			if out, err := exec.Command("sh", "-ec", script, dir).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			var errs []error
			for path, ok := range map[string]func(home) bool{
				"a,b:c/home":   func(h home) bool { return h.inMemory && h.overlayErr == nil },
				"overlay/home": func(h home) bool { return h.overlayErr != nil },
				"noexec":       func(h home) bool { return h.noExec },
				"file":         func(h home) bool { return h.err != nil },
				"file/home":    func(h home) bool { return h.err != nil },
			} {
				if h := probeHome(filepath.Join(dir, path), true); !ok(h) {
					errs = append(errs, fmt.Errorf("%s: %+v", path, h))
				}
			}
			if left, _ := filepath.Glob(filepath.Join(dir, "*", ".wetdock*")); len(left) > 0 {
				errs = append(errs, fmt.Errorf("left behind: %v", left))
			}
			return errors.Join(errs...)
		}()
	}()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestRouted(t *testing.T) {
	host := nstest.NewHost(t)
	host.Run(`ip link set lo down; ip address flush dev lo
		for l in vpn0 wdown1; do ip link add $l type bridge; ip link set $l up; done
		for r in default 0.0.0.0/1 128.0.0.0/1 172.16.0.0/12; do ip route add $r dev vpn0; done
		ip route add 100.64.0.0/10 dev vpn0 table 52; ip route add throw 192.168.0.0/16 table 52
		ip address add 10.208.0.1/32 dev wdown1; ip route add 10.208.4.0/22 dev wdown1
		ip route add unreachable 10.208.0.0/13 metric %d; ip route add unreachable 10.216.0.0/13 metric %d`,
		rtnetlink.ReservationMetric("wdown"), rtnetlink.ReservationMetric("wdother"))
	var got []netip.Prefix
	if err := netns.Do(host.Path(), func() (err error) { got, err = Routed("wdown"); return err }); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff("[10.216.0.0/13 100.64.0.0/10 172.16.0.0/12]", fmt.Sprint(got)); diff != "" {
		t.Error(diff)
	}
}

func TestCanLowerOOMScoreAgreesWithTheKernel(t *testing.T) {
	// The score that a process inherits is a floor to which it may always return.
	inherited, _ := os.ReadFile("/proc/self/oom_score_adj")
	lowered := exec.Command("sh", "-c", "echo -1000 > /proc/self/oom_score_adj").Run() == nil
	if got := CanLowerOOMScore(); got != lowered && string(inherited) != "-1000\n" {
		t.Errorf("got %v, but lowering a child's score worked: %v", got, lowered)
	}
}

func TestAKernelWithoutXFRMIsRefused(t *testing.T) {
	features := neededFeatures(Needs{}, true)
	i := slices.IndexFunc(features, func(f feature) bool { return slices.Contains(f.modules, "xfrm_user") })
	if i < 0 {
		t.Fatal("no check asks for xfrm_user")
	}
	err := nstest.WithoutXFRM(t, func() error { return features[i].try(t.Context()) })
	_, failures := evaluate(Needs{}, facts{root: true, kernel: "6.1.0", features: []failedFeature{{features[i], err}}})
	expectAll(t, strings.Join(failures, "\n"), "XFRM policies (protocol not supported)", "install the running kernel's modules (xfrm_user)")
}
