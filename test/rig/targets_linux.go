package rig

import (
	"fmt"
	"slices"
)

// Median returns the median. There must be at least one value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// AtMost describes whether a benchmark's result meets its target. A limit of zero means no target.
func AtMost(got, limit float64) string { return describeTarget("at most", limit, got <= limit) }

// AtLeast is AtMost for a result that should be high.
func AtLeast(got, limit float64) string { return describeTarget("at least", limit, got >= limit) }

func describeTarget(bound string, limit float64, met bool) string {
	switch {
	case limit == 0:
		return ""
	case !met:
		return fmt.Sprintf("%s %.3g: MISSED", bound, limit)
	}
	return fmt.Sprintf("%s %.3g: met", bound, limit)
}
