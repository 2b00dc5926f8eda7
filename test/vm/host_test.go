//go:build vm && linux

package vm

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/test/rig"
)

const image = "example.test/busybox:1"

// workload is a web server whose pages are on a volume of its node. A Deployment brings it back after a reboot.
const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 90
      containers:
      - name: web
        image: ` + image + `
        imagePullPolicy: Never
        command: [sh, -c, "trap 'sleep 3; echo SIGTERM >>/data/ended; exit 0' TERM; /bin/httpd -f -p 8080 -h /data & wait"]
        lifecycle: {preStop: {exec: {command: [sh, -c, "sleep 3; echo preStop >>/data/ended"]}}}
        resources: {limits: {memory: 64Mi}}
        volumeMounts: [{name: data, mountPath: /data}]
      volumes:
      - name: data
        hostPath: {path: /var/lib/web-data, type: DirectoryOrCreate}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
`

// Scripts for the workload's container. Fetching the page takes the volume, cluster DNS and a Service.
const (
	page      = "written before the reboot"
	writePage = "echo " + page + " >/data/page; sync"
	fetchPage = "timeout 60 wget -qO- http://web.default.svc.cluster.local/page"
)

// awaitPage waits until the workload serves its page. inPod runs a script in its container.
func (g *virtualMachine) awaitPage(inPod func(script string) (string, error)) {
	g.t.Helper()
	g.eventually(func() error {
		got, err := inPod(fetchPage)
		if err == nil && got != page {
			g.t.Fatalf("the page is %q, want %q", got, page)
		}
		return err
	})
}

// checkConfinement checks that the workload runs under containerd's AppArmor profile, on a system that has AppArmor.
func (s system) checkConfinement(t *testing.T, inPod func(script string) (string, error)) {
	t.Helper()
	want := map[system]string{server: "unconfined", workstation: "cri-containerd.apparmor.d (enforce)"}[s]
	if got, err := inPod("cat /proc/1/attr/current"); got != want {
		t.Errorf("the pod's AppArmor profile is %q (%v), want %q", got, err, want)
	}
}

// rebootWithWorkload checks that the shutdown waits for the workload's preStop hook and then for its SIGTERM handler,
// and that the workload comes back.
func (g *virtualMachine) rebootWithWorkload(inPod func(script string) (string, error)) {
	g.t.Helper()
	g.reboot()
	g.awaitPage(inPod)
	var ended string
	g.eventually(func() (err error) {
		ended, err = inPod("touch /data/ended; cat /data/ended")
		return err
	})
	if want := "preStop\nSIGTERM"; !strings.HasPrefix(ended, want) {
		g.t.Errorf("at the shutdown the pod wrote %q, want %q", ended, want)
	}
	g.eventually(func() error {
		_, err := inPod("rm -f /data/ended")
		return err
	})
}

// newPayload creates a directory that holds the newest package as wetdock.deb.
func newPayload(t *testing.T) string {
	t.Helper()
	packages, _ := filepath.Glob(filepath.Join(rig.Checkout(t), "dist", "*amd64.deb"))
	if len(packages) == 0 {
		t.Fatal("dist holds no package; run make package PLATFORMS=linux/amd64")
	}
	newest, _, _ := strings.Cut(host.With("ls", "-t").Run(t, packages...), "\n")
	payload := t.TempDir()
	host.Run(t, "install", "-m", "644", newest, filepath.Join(payload, "wetdock.deb"))
	return payload
}

// kubernetes returns the system's Kubernetes version, and the directory with its binaries.
func (s system) kubernetes(t *testing.T) (version, dir string) {
	t.Helper()
	if s == server {
		dir = filepath.Dir(rig.Upstream(t, "kubelet"))
		return filepath.Base(dir), dir
	}
	minors := binaries.TestedMinors()
	source := host.Run(t, filepath.Join(rig.Checkout(t), "test/newest/prepare"), "--path", minors[len(minors)-1])
	built, _ := filepath.Glob(filepath.Join(source, "v1.*"))
	if len(built) != 1 {
		t.Fatalf("%s holds %v; run make test-vm", source, built)
	}
	return strings.TrimPrefix(filepath.Base(built[0]), "v"), filepath.Join(built[0], "bin/linux/amd64")
}

// addKubernetes creates a cache in parent that holds just the system's version, and returns it.
func (s system) addKubernetes(t *testing.T, parent string) (cache string) {
	t.Helper()
	version, from := s.kubernetes(t)
	cache = filepath.Join(parent, "cache")
	to := filepath.Join(cache, "kubernetes/linux-amd64", version)
	host.Run(t, "mkdir", "-p", to)
	host.Run(t, "cp", "-rL", "--reflink=auto", from+"/.", to)
	return cache
}

// inventory lists all of a host that wetdock might change, without what changes by itself, such as ufw's chains and Docker's bridge.
const inventory = `sudo sh -ec '
	ip -brief address | grep -v ^docker0; ip -4 route show table all; ip rule; ip netns; ip xfrm policy
	nft --stateless list ruleset | sed "/chain ufw/,/^\t}/d"; { iptables -S; ip6tables -S; } | grep wetdock || true
	sysctl net.ipv4.ip_forward net.ipv4.conf.all.rp_filter net.ipv4.conf.all.accept_redirects net.ipv6.conf.all.forwarding
	sysctl vm.overcommit_memory kernel.panic kernel.panic_on_oops
	systemctl list-units --all --no-legend "wetdock*"
	findmnt -rno TARGET | grep -e kube -e containerd -e wetdock -e netns || true
	ps -eo comm= | grep -e wetdock -e kube -e etcd -e containerd -e httpd -e pause || true
	find /sys/fs/cgroup -name "wetdock*" -o -name "kubepods*"
	find /etc /opt /usr/local /var/lib /var/log /run -maxdepth 2 \( -name "*kube*" -o -name "cni" -o -name "containerd" -o -name pods \) ! -path "/run/docker/*"
	find / /run -xdev -iname "*wetdock*" -prune ! -path /var/cache/wetdock
	cat /etc/hosts /etc/resolv.conf /etc/passwd /etc/group'`

// baseline takes the first inventory, after checking that the disk has the strict settings without which the tests
// would pass too easily.
func (g *virtualMachine) baseline() string {
	g.t.Helper()
	g.expect("stat -fc %T /sys/fs/cgroup; cat /proc/sys/net/ipv4/conf/all/rp_filter; sudo iptables -S | grep -e '^-P INPUT' -e '^-P FORWARD'",
		"cgroup2fs\n1\n-P INPUT DROP\n-P FORWARD DROP")
	return g.run(inventory)
}

func (g *virtualMachine) checkUnchangedSince(before string) {
	g.t.Helper()
	if diff := cmp.Diff(lines(before), lines(g.run(inventory))); diff != "" {
		g.t.Errorf("the host is not as it was (-before +after):\n%s", diff)
	}
}

func lines(text string) []string { return slices.Sorted(strings.SplitSeq(text, "\n")) }

// The inventory is worth something only if it is steady, and notices what is left.
func TestInventory(t *testing.T) {
	g := server.boot(t, t.TempDir())
	before := g.baseline()
	g.run("sudo ufw reload")
	g.reboot()
	g.checkUnchangedSince(before)

	g.run("sudo mkdir /run/wetdock /var/lib/kubelet; sudo nft add table inet left; sudo ip rule add fwmark 7 table 7")
	g.run("sudo iptables -A ufw-before-input -m comment --comment wetdock-left")
	after := g.run(inventory)
	for _, left := range []string{"/run/wetdock", "/var/lib/kubelet", "table inet left", "fwmark 0x7", "wetdock-left"} {
		if !strings.Contains(after, left) {
			t.Errorf("the inventory misses %s", left)
		}
	}
}
