package nft

import (
	"context"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/pause"
)

// WatchDeletions calls deleted whenever a table may have been deleted, until ctx is done. It only speeds up a repair, so
// the caller must poll too.
func WatchDeletions(ctx context.Context, deleted func()) {
	socket, err := nl.Subscribe(unix.NETLINK_NETFILTER, unix.NFNLGRP_NFTABLES)
	if err != nil {
		slog.Warn("cannot watch nftables, so a flush is repaired later", "error", err)
		return
	}
	context.AfterFunc(ctx, socket.Close)
	for ctx.Err() == nil {
		messages, _, err := socket.Receive()
		if err != nil || slices.ContainsFunc(messages, deletesTable) { // After an overflow, anything may have happened.
			deleted()
		}
		if err != nil {
			pause.For(ctx, 100*time.Millisecond)
		}
	}
}

func deletesTable(m syscall.NetlinkMessage) bool {
	return m.Header.Type == unix.NFNL_SUBSYS_NFTABLES<<8|unix.NFT_MSG_DELTABLE
}
