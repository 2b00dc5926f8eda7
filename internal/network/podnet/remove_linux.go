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

// nodeTables are the nftables tables that kube-proxy and the CNI plugins create.
var nodeTables = []string{"ip kube-proxy", "ip6 kube-proxy", "ip cni_hostport", "ip6 cni_hostport", "inet cni_plugins_masquerade"}

// tablesInUse lists the nodeTables that exist. Before the machine has joined, those belong to someone else.
func tablesInUse() ([]string, error) {
	chains, err := nft.Chains()
	return slices.DeleteFunc(slices.Clone(nodeTables), func(table string) bool {
		return !slices.ContainsFunc(chains, func(c nft.LoadedChain) bool { return c.Family+" "+c.Table == table })
	}), err
}

// Remove restores the machine's network to how it was before the first Apply, using only the state file. Run and
// kube-proxy must have stopped. It is safe to repeat, and does nothing if there is no state file.
func Remove(ctx context.Context, stateDir string) error {
	r, err := readState(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// The machine's own rules are deleted after everything that they guard, and the state file last.
	for _, step := range []func() error{
		func() error { return removeFile(r.CNIFile) },
		func() error { return hostfirewall.New(stateDir, r.MachineID).Remove(ctx) },
		func() error { return deletePodLinks(r.PodRange) },
		func() error { return deleteLink(vxlanLink, r.MachineID) },
		func() error { return deleteLink(relayLink, r.MachineID) },
		deleteAllRoutes,
		func() error { return forwarding.Release(ctx, r.MachineID, r.Forwarding) },
		func() error { return deleteTables(ctx, r) },
		func() error { return os.RemoveAll(filepath.Join(stateDir, leaseDir)) },
		func() error { return removeFile(filepath.Join(stateDir, pathsFile)) },
		func() error { return removeFile(filepath.Join(stateDir, nodePortsFile)) },
		func() error { return removeFile(filepath.Join(stateDir, stateFile)) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("remove the machine's network: %w", err)
		}
	}
	return nil
}

// deletePodLinks deletes the links of pods that were not torn down. The machine's end of each holds an address in the pod range.
func deletePodLinks(pods netip.Prefix) error {
	addrs, err := addresses(nil)
	if err != nil {
		return err
	}
	for _, a := range addrs {
		if !pods.Contains(rtnetlink.Addr(a.IP)) {
			continue
		}
		// The link may be disappearing with its pod's namespace.
		if link, err := netlink.LinkByIndex(a.LinkIndex); err == nil && link.Type() == "veth" {
			if err := netlink.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
				return fmt.Errorf("delete the link %s: %w", link.Attrs().Name, err)
			}
		}
	}
	return nil
}

// releaseStaleLeases frees the addresses of pods that stopped with the machine, and so were never torn down.
func releaseStaleLeases(c Config, stateDir string) error {
	if _, err := netlink.LinkByName(relayLink); !rtnetlink.IsNoLink(err) {
		return err
	}
	addrs, err := addresses(nil)
	if err != nil || slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return c.PodRange.Contains(rtnetlink.Addr(a.IP)) }) {
		return err
	}
	return os.RemoveAll(filepath.Join(stateDir, leaseDir))
}

func deleteAllRoutes() error {
	routes, err := ourRoutes()
	if err != nil {
		return err
	}
	return errors.Join(deleteRoutes(routes, nil), setProbeRule(false, netip.Prefix{}), setReplyRule(false))
}

func deleteTables(ctx context.Context, r *state) error {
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
