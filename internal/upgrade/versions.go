package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// maxSkew is how many minors a kubelet may be behind its API server.
const maxSkew = 3

// parse returns 0.0 for text that is not a version.
func parse(text string) *version.Version {
	v, err := version.ParseGeneric(text)
	if err != nil {
		return version.MajorMinor(0, 0)
	}
	return v
}

// Compare orders two exact versions.
func Compare(a, b string) int { return slices.Compare(parse(a).Components(), parse(b).Components()) }

// Minor is 34 for "1.34.3".
func Minor(text string) int { return int(parse(text).Minor()) }

// Satisfies reports whether the exact version has matches want, which may name only a minor. Every version satisfies "".
func Satisfies(has, want string) bool {
	components := parse(want).Components()
	return want == "" || slices.Equal(components, parse(has).Components()[:min(len(components), len(parse(has).Components()))])
}

// RefuseDowngrade fails if want, which may name only a minor, is older than has.
func RefuseDowngrade(has, want string) error {
	if !Satisfies(has, want) && Compare(want, has) < 0 {
		return fmt.Errorf("%s is older than the cluster's %s, and Kubernetes cannot be downgraded; "+
			"to go back, restore a backup from before the upgrade", want, has)
	}
	return nil
}

// Between lists the minors that lie between two versions, such as "1.33".
func Between(from, to string) (minors []string) {
	for minor := Minor(from) + 1; minor < Minor(to); minor++ {
		minors = append(minors, fmt.Sprint("1.", minor))
	}
	return minors
}

// Resolve returns a channel's version among those on offer, or "" if there is none.
// With fewer than three minors on offer, the slower channels share the oldest.
func Resolve(channel v1.Channel, offered []string) string {
	offered = slices.SortedFunc(slices.Values(offered), func(a, b string) int { return Compare(b, a) })
	offered = slices.CompactFunc(offered, func(a, b string) bool { return Minor(a) == Minor(b) })
	rank := slices.Index(v1.Channels(), channel)
	if len(offered) == 0 || rank < 0 {
		return ""
	}
	return offered[min(rank, len(offered)-1)]
}

// Behind reports whether a machine has an upgrade to begin or to finish.
func Behind(m *v1.Machine, controlPlane string) bool {
	return m.DeletionTimestamp == nil && (m.Status.Upgrade != nil || m.Status.Version != "" && Compare(m.Status.Version, controlPlane) < 0)
}

// Skew names the machines that would be too old for the target if they stayed as they are.
func Skew(absent []v1.Machine, target string) error {
	var names []string
	for _, m := range absent {
		if m.Status.Version != "" && Minor(target)-Minor(m.Status.Version) > maxSkew {
			names = append(names, fmt.Sprintf("%s (%s)", m.Spec.NodeName, m.Status.Version))
		}
	}
	if names == nil {
		return nil
	}
	return fmt.Errorf("a node may be at most %d minors behind, and these cannot follow to %s now: %s; bring them back, or remove them",
		maxSkew, target, joinFirstFew(names))
}

// joinFirstFew joins the first few items of a list, and counts the others.
func joinFirstFew(all []string) string {
	const most = 5
	if len(all) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(all[:most], "; "), len(all)-most)
	}
	return strings.Join(all, "; ")
}
