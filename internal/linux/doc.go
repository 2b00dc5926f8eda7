// Package linux holds wetdock's use of the operating system: sandboxes, supervised programs, cgroups, systemd, nftables,
// netlink and disks.
//
// It may import wire and base.
package linux
