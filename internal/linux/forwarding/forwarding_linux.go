// Package forwarding turns IPv4 forwarding on for wetdock, without making the host a router for anything else.
//
// Any number of services and a joined machine may use it on one host, which is the network namespace of the calling
// thread. Each such user is identified by its id. The last user to leave turns forwarding off.
package forwarding

import (
	"context"
	"fmt"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// Claim returns the snapshot that the user must save before it calls Ensure, given the one that it saved earlier, if
// any. The result is nil if forwarding is on without wetdock. Claim changes nothing.
func Claim(user string, earlier *Snapshot) (*Snapshot, error) {
	boot, err := read(bootID)
	switch {
	case err != nil:
		return nil, err
	case !isOn(ipForward):
		return takeSnapshot(boot)
	case earlier != nil && earlier.Boot == boot:
		return earlier, nil
	}
	g, err := readGuard(user)
	if inherited := g.inherited(boot); inherited != nil || err != nil {
		return inherited, err
	}
	if armed, err := nft.Armed(table); err != nil || !armed {
		return nil, err
	}
	// Another user turned forwarding on, and its notes were flushed. Assume the kernel's defaults instead.
	before, err := takeSnapshot(boot)
	if err == nil {
		before.AcceptRedirects = true
		before.Default = false
		before.Links = nil
	}
	return before, err
}

// Ensure makes the host forward the packets that fit one of matches, which are in nft syntax. If nothing has changed, it
// writes nothing and starts no process.
func Ensure(ctx context.Context, user string, before *Snapshot, matches ...string) error {
	if before == nil {
		return Release(ctx, user, nil) // A saved rule set may have brought back the guard of an earlier boot.
	}
	g, err := readGuard(user)
	if err != nil {
		return err
	}
	// The guard comes first, so that the host is never an open router.
	if err := g.replaceOwn(ctx, before.entries(matches)); err != nil {
		return fmt.Errorf("guard IP forwarding: %w", err)
	}
	if err := failsafe.Arm(table); err != nil {
		return err
	}
	if err := setSysctl(ipForward, true); err != nil {
		return fmt.Errorf("turn IP forwarding on: %w", err)
	}
	return nil
}

// Release undoes Ensure. It is safe to repeat.
func Release(ctx context.Context, user string, before *Snapshot) error {
	g, err := readGuard(user)
	if err != nil || before == nil && len(g.own) == 0 {
		return err
	}
	if len(g.others) > 0 {
		if !g.othersPassFailsafe() {
			if err := (nft.Failsafe{}).Arm(table); err != nil {
				return err
			}
		}
		if err := g.replaceOwn(ctx, nil); err != nil {
			return fmt.Errorf("stop guarding IP forwarding: %w", err)
		}
		// The others may have left meanwhile, counting on this user to be the last.
		if g, err = readGuard(user); err != nil || len(g.others) > 0 {
			return err
		}
	}
	if err := before.restore(); err != nil {
		return fmt.Errorf("turn IP forwarding off: %w", err)
	}
	return nft.Delete(ctx, "inet "+table)
}
