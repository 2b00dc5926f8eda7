// Package imageload tracks the archives from wetdock image load in a Cluster's status. It does no I/O.
package imageload

import (
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/health"
)

// Settle updates the archives from the machines' reports. A pending archive is loaded once one node has imported it. If it has
// failed on every connected node, it is dropped, and the archives that it would have replaced stay. gc deletes the files.
// A loaded archive is never dropped for a failure, since the cause may be on the nodes, such as a full disk.
func Settle(images []v1.Image, machines []v1.Machine) (settled []v1.Image) {
	for _, image := range images {
		switch imported, failure := importOutcome(image, machines); {
		case imported:
			image.Pending, image.Error = false, ""
		case failure != "" && image.Pending:
			continue
		case failure != "":
			image.Error = failure
		}
		settled = append(settled, image)
	}
	settled, _ = DropReplaced(settled)
	return settled
}

// importOutcome returns a failure only once every connected node has failed.
func importOutcome(image v1.Image, machines []v1.Machine) (imported bool, failure string) {
	undecided := false
	for i := range machines {
		switch done, reason, retrying := machines[i].Status.Agent.ImportResult(image); {
		case done:
			return true, ""
		case !health.Online(&machines[i]):
		case reason == "" || retrying:
			undecided = true
		default:
			failure = max(failure, reason) // This picks the same failure in any order of the machines.
		}
	}
	if undecided {
		return false, ""
	}
	return false, failure
}

// DropReplaced drops each archive whose image names are all in later archives. An archive that is pending or has failed
// replaces only pending ones.
func DropReplaced(images []v1.Image) (kept, dropped []v1.Image) {
	named, loaded := map[string]bool{}, map[string]bool{}
	for i, image := range slices.Backward(images) {
		replaced, works := loaded, !image.Pending && image.Error == ""
		if image.Pending {
			replaced = named
		}
		if i < len(images)-1 && !slices.ContainsFunc(image.Names, func(name string) bool { return !replaced[name] }) {
			dropped = append(dropped, image)
			continue
		}
		kept = append(kept, image)
		for _, name := range image.Names {
			named[name] = true
			loaded[name] = loaded[name] || works
		}
	}
	slices.Reverse(kept)
	return kept, dropped
}
