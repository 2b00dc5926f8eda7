package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// helmGrace is well past Helm's default timeout, after which Helm would have written an outcome.
const helmGrace = 15 * time.Minute

// checkRelease checks the objects that the newest revision of a Helm release lists.
func (d *diagnosis) checkRelease() []*Status {
	name, namespace := d.Scope.Release, d.Scope.Namespace
	all, _ := query[Object](d, Query{Kind: secretKind, Namespace: namespace, Labels: "owner=helm"})
	releaseOf := func(o Object) string { return o.GetLabels()["name"] }
	revisions := filter(all, func(o Object) bool { return releaseOf(o) == name })
	if len(revisions) == 0 {
		return d.checkReleaseByAnnotation(suggestion(name, each(all, releaseOf)))
	}
	number := func(o Object) int { n, _ := strconv.Atoi(o.GetLabels()["version"]); return n }
	newest := slices.MaxFunc(revisions, func(a, b Object) int { return cmp.Compare(number(a), number(b)) })
	answer, err := d.view.Ask(Question{Topic: Manifest, Object: refOf(secretKind, newest), Version: string(newest.GetUID())})
	if !d.known("the release's manifest", err) {
		return d.checkReleaseByAnnotation("")
	}

	s := &Status{Object: Ref{Kind: "Release", Namespace: namespace, Name: name}}
	state := newest.GetLabels()["status"]
	s.note("revision %d is %s", number(newest), state)
	history := fmt.Sprintf("helm -n %s history %s", namespace, name)
	objects := answer.Objects
	switch {
	case strings.HasPrefix(state, "pending"):
		// Its hooks may still be running, and nothing else is applied until they end.
		objects = filter(objects, func(r Ref) bool { return d.presence(r) == present })
		d.addFinding(s, Finding{
			Code: ReleaseStuck, since: lastChanged(newest), extraGrace: helmGrace, Message: "Helm has not finished: " + s.Note,
			Remedy: "If no Helm is running any more, roll back or uninstall. See: " + history,
		})
	case strings.HasPrefix(state, "uninstall"):
		return []*Status{d.emptyScope("the Helm release " + name + " was uninstalled")}
	case len(objects) == 0:
		return []*Status{d.emptyScope("the Helm release " + name + " has no objects")}
	case state == "failed":
		d.addFinding(s, Finding{
			Code: ReleaseFailed, effect: advises, Message: "Helm gave up on revision " + strconv.Itoa(number(newest)),
			Remedy: "See why: " + history,
		})
	}
	return append([]*Status{s}, d.checkRefs(objects)...)
}

// checkReleaseByAnnotation finds a release's objects without Helm's Secrets. Reading those needs
// permission, and Helm may store its releases elsewhere.
func (d *diagnosis) checkReleaseByAnnotation(hint string) []*Status {
	name := d.Scope.Release
	if found := d.search(func(o Object) bool { return o.GetAnnotations()["meta.helm.sh/release-name"] == name }); len(found) > 0 {
		return found
	}
	s := d.emptyScope("there is no Helm release " + name)
	for i := range s.findings {
		s.findings[i].Message += hint
	}
	return []*Status{s}
}
