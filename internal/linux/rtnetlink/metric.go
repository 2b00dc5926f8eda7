package rtnetlink

import "hash/crc32"

// ReservationMetric identifies the unreachable route that reserves a service's network, since that route has no link.
// The metric is so high that any other route to the same range wins.
func ReservationMetric(linkPrefix string) int {
	return 1<<30 | int(crc32.ChecksumIEEE([]byte(linkPrefix))>>2)
}
