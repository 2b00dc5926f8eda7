package forwarding

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

const (
	ipForward       = "/proc/sys/net/ipv4/ip_forward"
	acceptRedirects = "/proc/sys/net/ipv4/conf/all/accept_redirects"
	bootID          = "/proc/sys/kernel/random/boot_id"
)

// The bridges of programs that would have turned forwarding on themselves.
var (
	containerBridge     = regexp.MustCompile(`^(docker\d+|docker_gwbridge|br-[0-9a-f]{12}|(cni-)?podman\d+)$`)
	otherWorkloadBridge = regexp.MustCompile(`^(virbr|lxcbr|lxdbr|incusbr|mpqemubr|cni)\d+$`)
)

// Snapshot holds the host's settings from before wetdock turned ip_forward on. Writing ip_forward overwrites the
// settings in the first three fields. Links are given by index, which is valid for one boot.
type Snapshot struct {
	AcceptRedirects bool   `json:"acceptRedirects"`
	Default         bool   `json:"default"`
	Links           []int  `json:"links,omitempty"`        // links that had forwarding enabled individually
	HostBridges     []int  `json:"hostBridges,omitempty"`  // bridges that serve no containers or virtual machines
	WorkloadBridges []int  `json:"guestBridges,omitempty"` // bridges of containers or virtual machines that ran without forwarding
	Boot            string `json:"boot"`
}

func takeSnapshot(boot string) (*Snapshot, error) {
	links, err := listLinks()
	if err != nil {
		return nil, err
	}
	b := &Snapshot{Boot: boot, AcceptRedirects: isOn(acceptRedirects), Default: isOn(linkForwarding("default"))}
	for _, l := range links {
		name, index := l.Attrs().Name, l.Attrs().Index
		if isOn(linkForwarding(name)) {
			b.Links = append(b.Links, index)
		}
		switch {
		case l.Type() != "bridge":
		case containerBridge.MatchString(name) || otherWorkloadBridge.MatchString(name):
			b.WorkloadBridges = append(b.WorkloadBridges, index)
		default:
			b.HostBridges = append(b.HostBridges, index)
		}
	}
	return b, nil
}

// restore turns forwarding off again, unless containers or virtual machines now need it.
func (b *Snapshot) restore() error {
	if b == nil {
		return nil
	}
	if boot, err := read(bootID); err != nil || boot != b.Boot {
		return err
	}
	links, err := listLinks()
	if err != nil {
		return err
	}
	for _, l := range links {
		index := l.Attrs().Index
		idle := slices.Contains(b.WorkloadBridges, index) &&
			!slices.ContainsFunc(links, func(port netlink.Link) bool { return port.Attrs().MasterIndex == index })
		if l.Type() == "bridge" && !slices.Contains(b.HostBridges, index) && !idle && isOn(ipForward) {
			slog.Info("IP forwarding stays on, since containers or virtual machines may need it", "bridge", l.Attrs().Name)
			return nil
		}
	}
	errs := []error{setSysctl(ipForward, false), setSysctl(acceptRedirects, b.AcceptRedirects), setSysctl(linkForwarding("default"), b.Default)}
	for _, l := range links {
		if slices.Contains(b.Links, l.Attrs().Index) {
			if err := setSysctl(linkForwarding(l.Attrs().Name), true); !errors.Is(err, fs.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

// ContainerBridges lists the indexes of Docker's and Podman's bridges.
func ContainerBridges() ([]int, error) {
	links, err := listLinks()
	var indexes []int
	for _, l := range links {
		if l.Type() == "bridge" && containerBridge.MatchString(l.Attrs().Name) {
			indexes = append(indexes, l.Attrs().Index)
		}
	}
	return indexes, err
}

func listLinks() ([]netlink.Link, error) {
	links, err := rtnetlink.Dump(netlink.LinkList)
	if err != nil {
		return nil, fmt.Errorf("list the host's links: %w", err)
	}
	return links, nil
}

func linkForwarding(link string) string { return "/proc/sys/net/ipv4/conf/" + link + "/forwarding" }

func read(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.TrimSpace(string(data)), err
}

func isOn(path string) bool {
	value, err := read(path)
	return err == nil && value != "0"
}

func setSysctl(path string, on bool) error {
	if isOn(path) == on {
		return nil
	}
	value := "0"
	if on {
		value = "1"
	}
	return os.WriteFile(path, []byte(value), 0o644)
}
