// Package nft keeps nftables rules loaded. It asks the kernel over netlink, and starts the distribution's nft program
// only to change something. Everything acts in the network namespace of the calling thread.
package nft

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Delete removes a table, such as "inet wetdock", if it exists.
func Delete(ctx context.Context, table string) error {
	return Run(ctx, fmt.Sprintf("table %[1]s\ndelete table %[1]s\n", table))
}

// Run applies script as one transaction.
func Run(ctx context.Context, script string) error {
	cmd := exec.CommandContext(ctx, "nft", "-f", "-")
	cmd.Stdin = strings.NewReader(script)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("nft: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}
