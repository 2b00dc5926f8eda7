package rig

import (
	"fmt"
	"slices"
)

// Median is that of at least one value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// AtMost says whether a benchmark's figure meets its target. A limit of zero is no target.
func AtMost(got, limit float64) string { return verdict("at most", limit, got <= limit) }

// AtLeast is AtMost for a figure that should be high.
func AtLeast(got, limit float64) string { return verdict("at least", limit, got >= limit) }

func verdict(bound string, limit float64, met bool) string {
	switch {
	case limit == 0:
		return ""
	case !met:
		return fmt.Sprintf("%s %.3g: MISSED", bound, limit)
	}
	return fmt.Sprintf("%s %.3g: met", bound, limit)
}
