package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// helmPatience is well past Helm's own default timeout, after which it would have written an outcome.
const helmPatience = 15 * time.Minute

// release judges the objects that the newest revision of a Helm release lists.
func (p *pass) release() []*Status {
	name, namespace := p.Scope.Release, p.Scope.Namespace
	all, _ := query[Object](p, Query{Kind: secretKind, Namespace: namespace, Labels: "owner=helm"})
	releaseOf := func(o Object) string { return o.GetLabels()["name"] }
	revisions := filter(all, func(o Object) bool { return releaseOf(o) == name })
	if len(revisions) == 0 {
		return p.annotatedRelease(suggestion(name, each(all, releaseOf)))
	}
	number := func(o Object) int { n, _ := strconv.Atoi(o.GetLabels()["version"]); return n }
	newest := slices.MaxFunc(revisions, func(a, b Object) int { return cmp.Compare(number(a), number(b)) })
	answer, err := p.view.Ask(Question{Topic: Manifest, Object: refOf(secretKind, newest), Version: string(newest.GetUID())})
	if !p.known("the release's manifest", err) {
		return p.annotatedRelease("")
	}

	s, state := &Status{Object: Ref{Kind: "Release", Namespace: namespace, Name: name}}, newest.GetLabels()["status"]
	s.note("revision %d is %s", number(newest), state)
	history := fmt.Sprintf("helm -n %s history %s", namespace, name)
	objects := answer.Objects
	switch {
	case strings.HasPrefix(state, "pending"):
		// Its hooks may still be running, and nothing else is applied until they end.
		objects = filter(objects, func(r Ref) bool { return p.presence(r) == present })
		p.flag(s, Finding{
			Code: ReleaseStuck, since: changed(newest), patience: helmPatience, Message: "Helm has not finished: " + s.Note,
			Remedy: "If no Helm is running any more, roll back or uninstall. See: " + history,
		})
	case strings.HasPrefix(state, "uninstall"):
		return []*Status{p.nothing("the Helm release " + name + " was uninstalled")}
	case len(objects) == 0:
		return []*Status{p.nothing("the Helm release " + name + " has no objects")}
	case state == "failed":
		p.flag(s, Finding{Code: ReleaseFailed, effect: advises, Message: "Helm gave up on revision " + strconv.Itoa(number(newest)), Remedy: "See why: " + history})
	}
	return append([]*Status{s}, p.named(objects)...)
}

// annotatedRelease does without Helm's records, which take the right to read Secrets, and may be kept elsewhere.
func (p *pass) annotatedRelease(hint string) []*Status {
	name := p.Scope.Release
	if found := p.search(func(o Object) bool { return o.GetAnnotations()["meta.helm.sh/release-name"] == name }); len(found) > 0 {
		return found
	}
	s := p.nothing("there is no Helm release " + name)
	for i := range s.findings {
		s.findings[i].Message += hint
	}
	return []*Status{s}
}
