// Package spelling suggests the name that a user likely meant.
package spelling

import (
	"slices"
	"strings"
)

// Nearest returns the choice that name is most likely a typo of, ignoring case, or "" if none is close.
func Nearest(name string, choices []string) string {
	if len(choices) == 0 || len(name) > 128 {
		return ""
	}
	distanceTo := func(choice string) int { return distance(strings.ToLower(name), strings.ToLower(choice)) }
	nearest := slices.MinFunc(choices, func(a, b string) int { return distanceTo(a) - distanceTo(b) })
	if distanceTo(nearest) > max(2, len(nearest)/3) || distanceTo(nearest) >= len(nearest) {
		return ""
	}
	return nearest
}

// distance returns the edit distance: the number of letters to add, drop or change to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
