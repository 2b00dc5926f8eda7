//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// inventory lists everything on a host. It queries the kernel, and shares no code with wetdock's own gc.
type inventory struct {
	*host
	id string // the service's ID, which is remembered after the service is removed
}

// newInventory creates a host for one test. What is written to its /var/lib and /var/log lands in /run, which is listed.
func newInventory(t *testing.T) *inventory {
	h := newHost(t, nstest.NewHost(t))
	h.sh(t, `for d in lib log; do mkdir /run/$d /run/$d-work; mount -t overlay -o lowerdir=/var/$d,upperdir=/run/$d,workdir=/run/$d-work $d /var/$d; done`)
	return &inventory{host: h}
}

// moreState adds to the host's state every sysctl of its network, and those that a kubelet would set.
const moreState = `ip -6 -brief address; ip -6 rule; ip neighbour show proxy; ip neighbour show nud permanent; ip netns list-id
cd /proc/sys; grep -rs . net vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops | grep -v nf_conntrack_count`

func (i *inventory) take(t testing.TB) []string {
	t.Helper()
	lines := slices.Concat(i.state(t), strings.Split(i.sh(t, "%s", moreState), "\n"))
	if text, err := os.ReadFile(i.Home.StateFile()); err == nil {
		var stateFile struct{ ID string }
		must(t, json.Unmarshal(text, &stateFile))
		i.id = stateFile.ID
		for name := range strings.FieldsSeq(i.Kubectl.Run(t, "--kubeconfig", i.Home.ClientConfig(), "get", "wetdock,secrets", "-A", "-o",
			"name")) {
			if !outlivesClusters.MatchString(name) {
				lines = append(lines, "record "+name)
			}
		}
	}
	return slices.Concat(lines, i.files(), i.cgroups(), i.processes())
}

// outlivesClusters matches the objects and files of the backups that a service keeps by itself: of its own data, and of deleted clusters.
var outlivesClusters = regexp.MustCompile(`(^backup\.wetdock\.io|/backups/[^/]+)/(management-|[a-z0-9-]+-last-)`)

// files leaves out what all clusters share: the binaries and their lists, the management API's data, and the service's logs.
func (i *inventory) files() (lines []string) {
	hasService := glob(i.Home.StateFile()) != nil
	_ = filepath.WalkDir(string(i.Home), func(path string, entry fs.DirEntry, gone error) error {
		switch {
		case hasService && gone == nil && strings.HasPrefix(path+"/", i.Home.Backups()+"/") &&
			(entry.IsDir() || outlivesClusters.MatchString(path)):
		case errors.Is(gone, fs.ErrNotExist), path == filepath.Join(i.Home.Host(), "limits.json"): // The kernel's limits stay raised until down.
		case slices.Contains([]string{i.Home.Binaries(), filepath.Join(i.Home.Host(), "sets"), i.Home.PlaneData(i.id), i.Home.Logs()}, path):
			lines = append(lines, "file "+path)
			return fs.SkipDir
		default:
			lines = append(lines, "file "+path)
		}
		return nil
	})
	return lines
}

// cgroups lists only the cgroups that can be attributed to the service, since everything on the test's machine shares
// the hierarchy.
func (i *inventory) cgroups() (lines []string) {
	for _, path := range cgroupsNamed("wetdock", "kubepods") {
		if i.id != "" && strings.Contains(path, i.id) || !strings.Contains(path, "wetdock") {
			lines = append(lines, "cgroup "+path)
		}
	}
	return lines
}

var namespaceLink = regexp.MustCompile(`^(net|mnt|pid|ipc|uts|cgroup|user):\[`)

// processes lists the processes that are related to the host in any way, and the namespaces that they are in or hold open.
func (i *inventory) processes() (lines []string) {
	network, _ := os.Readlink(i.net.Path())
	var namespaces []string
	for _, dir := range glob("/proc/[0-9]*") {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		var parts []string
		for _, name := range []string{"ns/net", "exe", "cwd"} {
			target, _ := os.Readlink(filepath.Join(dir, name)) // The process may have exited.
			parts = append(parts, target+"\n")
		}
		for _, name := range []string{"cgroup", "mountinfo"} {
			text, _ := os.ReadFile(filepath.Join(dir, name))
			parts = append(parts, string(text))
		}
		ties := strings.Join(parts, "")
		tied := func(s string) bool { return s != "" && strings.Contains(ties, s) }
		if pid == os.Getpid() || !rig.Alive(pid) || !slices.ContainsFunc([]string{network, i.Dir + "/", i.id}, tied) {
			continue
		}
		lines = append(lines, fmt.Sprintf("process %.150q", strings.Join(rig.Args(pid), " ")))
		for _, link := range append(glob(dir+"/ns/*"), glob(dir+"/fd/*")...) {
			if target, _ := os.Readlink(link); namespaceLink.MatchString(target) {
				namespaces = append(namespaces, "namespace "+target)
			}
		}
	}
	slices.Sort(lines)
	slices.Sort(namespaces)
	return append(lines, slices.Compact(namespaces)...)
}

func glob(pattern string) []string {
	paths, _ := filepath.Glob(pattern) // Only a bad pattern fails.
	return paths
}

// baseline returns an inventory that contains nothing transient, such as a running nft.
func (i *inventory) baseline(t testing.TB) (steady []string) {
	t.Helper()
	eventually(t, func() error {
		if glob(i.Home.StateFile()) != nil && glob(i.Home.BackupKey()) == nil {
			return errors.New("the service has not created the backup key yet")
		}
		last := steady
		steady = i.take(t)
		return checkUnchanged(last, steady)
	})
	return steady
}

// awaitBaseline waits until the inventory equals before. The kernel removes a dead namespace asynchronously.
func (i *inventory) awaitBaseline(t testing.TB, before []string) {
	t.Helper()
	eventually(t, func() error { return checkUnchanged(before, i.take(t)) })
}

// assertNoLeftovers is called right after a deletion, which must leave nothing for gc to find later.
func (i *inventory) assertNoLeftovers(t testing.TB, before []string) {
	t.Helper()
	for _, line := range slices.Concat(i.files(), i.cgroups()) {
		// The service may be writing one of its own files.
		if !slices.Contains(before, line) && !strings.HasPrefix(filepath.Base(line), ".") {
			t.Fatalf("the deletion has finished, and left the %s", line)
		}
	}
	i.awaitBaseline(t, before)
}

func checkUnchanged(before, after []string) error {
	if diff := cmp.Diff(before, after); diff != "" {
		return fmt.Errorf("the host has changed (-before +after):\n%.6000s", diff)
	}
	return nil
}
