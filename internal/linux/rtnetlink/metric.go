package rtnetlink

import "hash/crc32"

// ReservationMetric marks the unreachable route that reserves a service's network, which has no link to be known by.
// It is so high that any other route to the same range wins.
func ReservationMetric(linkPrefix string) int {
	return 1<<30 | int(crc32.ChecksumIEEE([]byte(linkPrefix))>>2)
}
