package podnet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/forwarding"
	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
)

// nodeTables are the nftables tables that kube-proxy and the CNI plugins make.
var nodeTables = []string{"ip kube-proxy", "ip6 kube-proxy", "ip cni_hostport", "ip6 cni_hostport", "inet cni_plugins_masquerade"}

// tablesInUse lists those of nodeTables that the machine has, and that so are somebody else's if it has not joined yet.
func tablesInUse() ([]string, error) {
	chains, err := nft.Chains()
	return slices.DeleteFunc(slices.Clone(nodeTables), func(table string) bool {
		return !slices.ContainsFunc(chains, func(c nft.LoadedChain) bool { return c.Family+" "+c.Table == table })
	}), err
}

// Remove puts the machine's network back as it was before the first Apply, from the record alone.
// Run and kube-proxy must have ended. It can be repeated, and does nothing where there is no record.
func Remove(ctx context.Context, recordDir string) error {
	r, err := readRecord(recordDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// The machine's own rules go after all that they guard, and the record last.
	for _, step := range []func() error{
		func() error { return removeFile(r.CNIFile) },
		func() error { return hostfirewall.New(recordDir, r.MachineID).Remove(ctx) },
		func() error { return deletePodLinks(r.PodRange) },
		func() error { return deleteLink(vxlanLink, r.MachineID) },
		func() error { return deleteLink(relayLink, r.MachineID) },
		deleteAllRoutes,
		func() error { return forwarding.Release(ctx, r.MachineID, r.Forwarding) },
		func() error { return deleteTables(ctx, r) },
		func() error { return os.RemoveAll(filepath.Join(recordDir, leaseDir)) },
		func() error { return removeFile(filepath.Join(recordDir, pathsFile)) },
		func() error { return removeFile(filepath.Join(recordDir, nodePortsFile)) },
		func() error { return removeFile(filepath.Join(recordDir, recordFile)) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("remove the machine's network: %w", err)
		}
	}
	return nil
}

// deletePodLinks is for pods that were not taken down. The machine's end of each holds an address of their range.
func deletePodLinks(pods netip.Prefix) error {
	addrs, err := addresses(nil)
	if err != nil {
		return err
	}
	for _, a := range addrs {
		if !pods.Contains(rtnetlink.Addr(a.IP)) {
			continue
		}
		// The link may be going by itself, with its pod's namespace.
		if link, err := netlink.LinkByIndex(a.LinkIndex); err == nil && link.Type() == "veth" {
			if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
				return fmt.Errorf("delete the link %s: %w", link.Attrs().Name, err)
			}
		}
	}
	return nil
}

// releaseStaleLeases frees the addresses of pods that ended with the machine, and so were never taken down.
func releaseStaleLeases(c Config, recordDir string) error {
	if _, err := netlink.LinkByName(relayLink); !rtnetlink.IsNoLink(err) {
		return err
	}
	addrs, err := addresses(nil)
	if err != nil || slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return c.PodRange.Contains(rtnetlink.Addr(a.IP)) }) {
		return err
	}
	return os.RemoveAll(filepath.Join(recordDir, leaseDir))
}

func deleteAllRoutes() error {
	routes, err := ourRoutes()
	if err != nil {
		return err
	}
	return errors.Join(deleteRoutes(routes, nil), setProbeRule(false, netip.Prefix{}), setReplyRule(false))
}

func deleteTables(ctx context.Context, r *record) error {
	for _, table := range nodeTables {
		if slices.Contains(r.ForeignTables, table) {
			continue
		}
		if err := nft.Delete(ctx, table); err != nil {
			return err
		}
	}
	return errors.Join(nft.Delete(ctx, "inet "+PolicyTable(r.MachineID)), nft.Delete(ctx, "inet "+tableName(r.MachineID)))
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
