package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

func TestNetworks(t *testing.T) {
	own, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	for _, kind := range []Kind{Host, Network, Plane, Machine} {
		f := newFixture(t, kind)
		theirs, err := os.Readlink(f.ensure().NetNS())
		if err != nil || (theirs == own) != (kind == Host) {
			t.Errorf("%s: network %s beside %s: %v", kind, theirs, own, err)
		}
		f.expect("ip -o link | grep -o 'lo: <LOOPBACK,UP'", "lo: <LOOPBACK,UP")
	}
}

func TestPlaneIsIsolated(t *testing.T) {
	f := newFixture(t, Plane)
	// The plane's user cannot pass through the directory above these.
	data, config := t.TempDir(), t.TempDir()
	must(t, errors.Join(os.Chmod(filepath.Dir(data), 0o700), os.Chown(data, f.spec.User, 0), os.Chown(config, f.spec.User, 0)))
	f.spec.Mounts = append(f.spec.Mounts, Mount{Source: data, Target: "/var/data"}, Mount{Source: config, Target: "/config", ReadOnly: true})
	const none = "0000000000000000"
	f.expect(
		"ls /", "bin config dev etc proc tmp var",
		"ls /dev", "fd full null random stderr stdin stdout urandom zero",
		"hostname; grep -c localhost /etc/hosts; id -u; id -G; echo $PPID", "box 2 61234 61234 1",
		`awk '/^Cap|^NoNewPrivs/ {print $2}' /proc/self/status`, strings.Repeat(none+" ", 5)+"1",
		"touch /a /config/a /tmp/a /var/data/a 2>&1 | grep -o '/.*'", "/a: Read-only file system /config/a: Read-only file system",
		"test -e /proc/1 || echo hidden", "hidden",
		"ls /proc/self/fd", "0 1 2 3",
		"df -k /tmp | awk 'END {print $2}'", "65536",
	)
	if _, err := os.Stat(filepath.Join(data, "a")); err != nil {
		t.Error(err)
	}
}

func TestMachineHasAPrivatePersistentRoot(t *testing.T) {
	f := newFixture(t, Machine)
	must(t, errors.Join(os.MkdirAll(f.Root()+"/etc", 0o700), os.WriteFile(f.Root()+"/etc/resolv.conf", []byte("nameserver 192.0.2.1"), 0o644)))
	hostFile, mine := filepath.Join(t.TempDir(), "file"), "/usr/"+f.spec.Name
	must(t, os.WriteFile(hostFile, nil, 0o644))
	f.expect(
		"ls -A /root /home; ls /etc/shadow "+hostFile+" 2>/dev/null", "/home: /root:",
		"cat /etc/hostname /etc/resolv.conf", "box nameserver 192.0.2.1",
		"id -un; getent hosts box; stat -c %a /etc /tmp", "root 127.0.1.1 box 755 1777",
		"ls /dev", "fd full fuse kmsg mqueue net null ptmx pts random shm stderr stdin stdout tty urandom zero",
		"ls /sys/class/net/*/ifindex | grep -w lo", "/sys/class/net/lo/ifindex",
		"findmnt -no PROPAGATION /", "shared",
		"echo kept | tee "+mine+" /var/a /run/a", "kept",
	)
	id := f.run("cat /etc/machine-id")
	if _, err := os.Stat(mine); err == nil || len(id) != 32 {
		t.Errorf("a write reached the host, or the id %q is bad", id)
	}
	f.spec.Hostname = "renamed"
	f.expect("cat /etc/machine-id "+mine+" /var/a; ls /run/a 2>/dev/null; getent hosts renamed", id+" kept kept 127.0.1.1 renamed")
}

func TestMachineMasksTheHostsSysctls(t *testing.T) {
	f := newFixture(t, Machine)
	for name, value := range kubeletSysctls {
		f.expect("cat /proc/sys/"+name+"; stat -fc %T /proc/sys/"+name, value+" tmpfs")
	}
}

func TestMachineLetsAUserNamespaceMountProc(t *testing.T) {
	newFixture(t, Machine).expect("unshare --user --map-root-user --pid --fork --mount-proc readlink /proc/self", "1")
}

func TestMachineCanMakeCgroups(t *testing.T) {
	f := newFixture(t, Machine)
	f.expect(
		"cut -d: -f3 /proc/self/cgroup | grep -vx -e / -e /init", "",
		`cd /sys/fs/cgroup; test -d memory && cd memory
		mkdir kubepods; sleep 600 & echo $! >kubepods/cgroup.procs
		grep -c :/kubepods /proc/$!/cgroup; ls kubepods | grep -cx -e memory.max -e memory.limit_in_bytes`, "1 1",
	)
	must(t, f.Stop(t.Context(), testTimeout))
	f.checkGone()
}

func TestInitReapsOrphansButNotItsPrograms(t *testing.T) {
	f := newFixture(t, Machine)
	f.spec.Programs = []supervise.Program{f.program("p", "for i in $(seq 20); do true & done; exit 7")}
	f.ensure()
	f.awaitProgram(func(s supervise.Status) bool {
		if s.LastExit != "" && s.LastExit != "exit status 7" {
			t.Fatalf("status is %+v", s)
		}
		return s.Failures >= 3
	})
	f.spec.Programs = nil
	nstest.Eventually(t, testTimeout, func() error {
		if zombies := f.run("grep -ls '^State:.Z' /proc/[0-9]*/status"); zombies != "" {
			return errors.New(zombies)
		}
		return nil
	})
}

func TestLinksInAMachineNeverLeadOut(t *testing.T) {
	f := newFixture(t, Machine)
	outside, source := t.TempDir(), t.TempDir()
	f.expect(fmt.Sprintf("mkdir -p %s; ln -s %[1]s /data; rm -r /var/log; ln -s %[1]s /var/log", outside), "")
	f.spec.Mounts = []Mount{{Source: source, Target: "/data/made"}}
	f.expect("touch /data/made/file; ls "+outside, "made")
	must(t, f.Remove(t.Context()))
	if made, err := os.ReadDir(outside); err != nil || len(made) > 0 {
		t.Errorf("the host's directory holds %v: %v", made, err)
	}
	if _, err := os.Stat(filepath.Join(source, "file")); err != nil {
		t.Errorf("removal reached into a mount: %v", err)
	}
}

// The outer machine is a host whose mounts are shared, as under systemd, and where the test may mount what it likes.
func TestSandboxesInsideAMachine(t *testing.T) {
	f := newFixture(t, Machine)
	f.spec.Mounts = []Mount{{Source: f.spec.Init, Target: "/init", ReadOnly: true}}
	for _, kind := range []Kind{Plane, Machine} {
		inner := Spec{Name: string(kind), Init: "/init", Kind: kind, Mounts: []Mount{{Source: "/mnt", Target: "/mnt"}}}
		if kind == Plane {
			inner.User = 1000
		} else {
			inner.Programs = []supervise.Program{f.program("p", "mount -t tmpfs none /mnt; touch /mounted; exec sleep 600")}
		}
		spec, err := json.Marshal(inner)
		must(t, err)
		f.expect(fmt.Sprintf("cat /proc/mounts >/tmp/before; /init ensure /var/%s '%s'", kind, spec), "starting")
	}
	f.expect("until test -e /var/machine/root/mounted; do sleep 0.02; done; cat /proc/mounts | diff /tmp/before -", "")
	f.expect("mkdir /var/plane/foreign; touch /opt/file; mount --bind /opt /var/plane/foreign; /init remove /var/plane; test -e /var/plane || ls /opt",
		"file")
	must(t, f.Stop(t.Context(), 0))
	f.checkGone()
}
