package cluster

import (
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// settleImages decides what becomes of each pending archive. One node's import makes it loaded. If instead it has
// failed on every connected node, it is dropped, and the archives that it would have replaced stay. gc deletes the files.
func settleImages(images []v1.Image, machines []v1.Machine) (settled []v1.Image) {
	if !slices.ContainsFunc(images, func(image v1.Image) bool { return image.Pending }) {
		return images
	}
	for _, image := range images {
		if image.Pending {
			imported, failed := importOutcome(image, machines)
			if failed {
				continue
			}
			image.Pending = !imported
		}
		settled = append(settled, image)
	}
	settled, _ = DropReplacedImages(settled)
	return settled
}

func importOutcome(image v1.Image, machines []v1.Machine) (imported, failed bool) {
	failures, undecided := 0, 0
	for i := range machines {
		switch done, failure := machines[i].Status.Agent.ImportResult(image); {
		case done:
			return true, false
		case !online(&machines[i]):
		case failure == "" || strings.HasPrefix(failure, v1.ImageRetryPrefix):
			undecided++
		default:
			failures++
		}
	}
	return false, failures > 0 && undecided == 0
}

// DropReplacedImages drops the archives whose every name a later one holds. A pending archive may yet fail, so it
// replaces only other pending ones.
func DropReplacedImages(images []v1.Image) (kept, dropped []v1.Image) {
	named, loaded := map[string]bool{}, map[string]bool{}
	for i, image := range slices.Backward(images) {
		replaced := loaded
		if image.Pending {
			replaced = named
		}
		if i < len(images)-1 && !slices.ContainsFunc(image.Names, func(name string) bool { return !replaced[name] }) {
			dropped = append(dropped, image)
			continue
		}
		kept = append(kept, image)
		for _, name := range image.Names {
			named[name], loaded[name] = true, loaded[name] || !image.Pending
		}
	}
	slices.Reverse(kept)
	return kept, dropped
}
