package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/sys/mountinfo"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sleeper(t *testing.T) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, cmd.Start())
	return cmd
}

func newGroup(t *testing.T, pid int, limits Limits) Group {
	g, err := Plan("wetdock-test-" + rand.Text())
	must(t, err)
	t.Cleanup(func() { must(t, g.Destroy(context.Background())) })
	must(t, g.Create(t.Context(), pid, limits))
	return g
}

func TestLimitsReachTheKernel(t *testing.T) {
	g := newGroup(t, sleeper(t).Process.Pid, Limits{MemoryBytes: 64 << 20, MilliCPU: 500, Pids: 20})
	check := func(want string) {
		t.Helper()
		if g.Scope {
			must(t, exec.Command("systemctl", "daemon-reload").Run()) // systemd then rewrites the limits from its own settings.
		}
		memory, cpu := g.dirOf("memory").Path, g.dirOf("cpu").Path
		got := strings.Join([]string{
			read(memory, "memory.max") + read(memory, "memory.limit_in_bytes"),
			strings.TrimSuffix(read(cpu, "cpu.max"), " 100000") + strings.Replace(read(cpu, "cpu.cfs_quota_us"), "-1", "max", 1),
			read(g.dirOf("pids").Path, "pids.max"),
			read(memory, "memory.swap.max") + read(memory, "memory.swappiness"),
		}, " ")
		if got != want {
			t.Errorf("the kernel has %q, want %q", got, want)
		}
	}
	check("67108864 50000 20 0")
	must(t, g.SetLimits(t.Context(), Limits{MemoryBytes: 128 << 20}))
	check("134217728 max max 0")
}

func TestDestroyTakesNestedAndFrozenProcesses(t *testing.T) {
	top, nested, bystander := sleeper(t), sleeper(t), sleeper(t)
	g := newGroup(t, top.Process.Pid, Limits{})
	for _, d := range g.Dirs {
		inner := Dir{d.Controllers, filepath.Join(d.Path, "pod")}
		must(t, inner.join(nested.Process.Pid))
	}
	if d := g.dirOf("freezer"); d.Controllers != "" {
		must(t, write(d.Path+"/pod", "freezer.state", "FROZEN"))
	} else {
		must(t, write(d.Path+"/pod", "cgroup.freeze", "1"))
	}
	must(t, g.Destroy(t.Context()))
	for _, cmd := range []*exec.Cmd{top, nested} {
		if err := cmd.Wait(); err == nil || err.Error() != "signal: killed" {
			t.Errorf("a member ended with %v", err)
		}
	}
	for _, d := range g.Dirs {
		if _, err := os.Stat(d.Path); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s is left", d.Path)
		}
	}
	// The name is free again at once.
	must(t, g.Create(t.Context(), bystander.Process.Pid, Limits{}))
}

func TestForeignPathsAndBadNamesAreRefused(t *testing.T) {
	if err := (Group{Name: "ours", Dirs: []Dir{{Path: t.TempDir()}}}).Destroy(t.Context()); err == nil {
		t.Error("Destroy accepted a directory with another name")
	}
	for _, name := range []string{"", "..", "a/b", "cgroup.procs"} {
		if _, err := Plan(name); err == nil {
			t.Errorf("Plan accepted %q", name)
		}
	}
}

func TestLocate(t *testing.T) {
	mounts := []*mountinfo.Info{
		{FSType: "cgroup", VFSOptions: "rw,cpuset", Root: "/", Mountpoint: "/c/cpuset"},
		{FSType: "cgroup", VFSOptions: "rw,cpu,cpuacct", Root: "/", Mountpoint: "/c/cpu,cpuacct"},
		{FSType: "cgroup", VFSOptions: "rw,memory", Root: "/docker/a", Mountpoint: "/c/other"},
		{FSType: "cgroup", VFSOptions: "rw,memory", Root: "/docker/ab", Mountpoint: "/c/memory"},
		{FSType: "cgroup", VFSOptions: "rw,pids", Root: "/", Mountpoint: "/c/pids"},
		{FSType: "cgroup2", Root: "/", Mountpoint: "/c/unified"},
	}
	got := locate("5:pids:/../outside\n4:rdma:/\n3:cpu,cpuacct:/a:b\n2:memory:/docker/ab/x\n0::/\n", mounts)
	want := []hierarchy{
		{"cpu,cpuacct", "/c/cpu,cpuacct", "/c/cpu,cpuacct/a:b"},
		{"memory", "/c/memory", "/c/memory/x"},
		{"", "/c/unified", "/c/unified"},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(hierarchy{})); diff != "" {
		t.Error(diff)
	}
}

func TestPlanScope(t *testing.T) {
	got := planScope("w", []hierarchy{
		{controllers: "", dir: "/c/unified/init.scope"},
		{controllers: "cpu,cpuacct", dir: "/c/cpu"},
		{controllers: "freezer", dir: "/c/freezer"},
	})
	want := []Dir{{"", "/c/unified/system.slice/w.scope"}, {"cpu,cpuacct", "/c/cpu/system.slice/w.scope"}, {"freezer", "/c/freezer/w"}}
	if diff := cmp.Diff(want, got.Dirs); diff != "" {
		t.Error(diff)
	}
}

func TestDelegatingParentIsTheNearestCgroupWithoutProcesses(t *testing.T) {
	top := t.TempDir()
	set := func(dir, procs string) {
		dir = filepath.Join(top, dir)
		must(t, errors.Join(os.MkdirAll(dir, 0o755),
			os.WriteFile(dir+"/cgroup.type", []byte("domain\n"), 0o644), os.WriteFile(dir+"/cgroup.procs", []byte(procs), 0o644)))
	}
	h := hierarchy{mount: top, dir: top + "/a/b"}
	set(".", "1\n")
	set("a", "")
	set("a/b", "7\n")
	if got, err := delegatingParent(h); got != top+"/a" {
		t.Errorf("got %q, %v", got, err)
	}
	set("a", "5\n")
	if _, err := delegatingParent(h); err == nil || !strings.Contains(err.Error(), top+"/init") {
		t.Errorf("at the top of a container: %v", err)
	}
	must(t, os.Remove(top+"/cgroup.type"))
	if got, err := delegatingParent(h); got != top {
		t.Errorf("at the true root: %q, %v", got, err)
	}
}

func TestCPUTimeAndIdle(t *testing.T) {
	// The shell stays, since systemd removes a scope with its last process. The work is done by a child that starts in
	// the group, because on v1 systemd may move a manually added process back to its original unit.
	shell := exec.CommandContext(t.Context(), "sh", "-c", "read -r _; (i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done); echo; cat")
	in, errIn := shell.StdinPipe()
	out, errOut := shell.StdoutPipe()
	must(t, errors.Join(errIn, errOut, shell.Start()))
	g := newGroup(t, shell.Process.Pid, Limits{})
	_, errStart := in.Write([]byte("\n"))
	_, errEnd := out.Read(make([]byte, 1))
	got, err := g.CPUTime()
	must(t, errors.Join(errStart, errEnd, err))
	for idle, want := range map[bool]string{true: "1", false: "0"} {
		must(t, g.SetIdle(idle))
		if read(g.dirOf("cpu").Path, "cpu.idle") != want {
			t.Errorf("cpu.idle is not %s", want)
		}
	}
	must(t, errors.Join(g.SetIdle(false), in.Close(), shell.Wait()))
	if want := shell.ProcessState.UserTime() + shell.ProcessState.SystemTime(); got < want/4 || got > want*4 {
		t.Errorf("got %v, want about %v", got, want)
	}
}
