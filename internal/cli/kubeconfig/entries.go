package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// markName names the extension that tells wetdock's entries from all others. kubectl keeps extensions.
const markName = "wetdock.io/owner"

// sections are a kubeconfig's lists, and the key under which each entry of them has its body.
var sections = []struct{ list, body string }{{"clusters", "cluster"}, {"contexts", "context"}, {"users", "user"}}

// Owner is whom entries belong to.
type Owner struct {
	Service string
	Cluster string // PROJECT/NAME
}

// covers tells whether other is this owner or, if this one names no cluster, any of its service.
func (o Owner) covers(other Owner) bool {
	return other.Service != "" && o.Service == other.Service && (o.Cluster == "" || o.Cluster == other.Cluster)
}

func (o Owner) mark() *yaml.Node {
	return mapping(
		scalar("extension"), mapping(scalar("cluster"), scalar(o.Cluster), scalar("service"), scalar(o.Service)),
		scalar("name"), scalar(markName),
	)
}

func ownerOf(body *yaml.Node) Owner {
	mark := get(named(get(body, "extensions"), markName), "extension")
	return Owner{Service: text(get(mark, "service")), Cluster: text(get(mark, "cluster"))}
}

func (d *document) current() string { return text(get(d.root, "current-context")) }

func (d *document) setCurrent(name string) { d.set(d.root, "current-context", scalar(name)) }

func (d *document) has(name string) bool {
	for _, s := range sections {
		if named(get(d.root, s.list), name) != nil {
			return true
		}
	}
	return false
}

// merge copies in the entries of a name, and tells whether they displaced those of another owner.
// What the user has added to the owner's entries, such as a namespace, stays.
func (d *document) merge(from *document, name string, owner Owner) (displaced bool) {
	for _, s := range sections {
		fresh := get(named(get(from.root, s.list), name), s.body)
		entry := named(get(d.root, s.list), name)
		if entry == nil {
			entry = mapping(scalar("name"), scalar(name))
			d.add(d.root, s.list, entry)
		}
		if body := get(entry, s.body); ownerOf(body) != owner {
			displaced = displaced || body != nil
			d.set(entry, s.body, mapping())
		}
		body := get(entry, s.body)
		for pair := range slices.Chunk(items(fresh), 2) {
			if key := pair[0].Value; get(body, key) == nil || key != "namespace" && key != "extensions" {
				d.set(body, key, pair[1])
			}
		}
		if ownerOf(body) != owner {
			d.add(body, "extensions", owner.mark())
		}
	}
	return displaced
}

// remove deletes an owner's entries, and returns the names of the contexts among them.
func (d *document) remove(owner Owner) (contexts []string) {
	for _, s := range sections {
		list := get(d.root, s.list)
		if list == nil {
			continue
		}
		list.Content = slices.DeleteFunc(list.Content, func(entry *yaml.Node) bool {
			if !owner.covers(ownerOf(get(entry, s.body))) {
				return false
			}
			if s.body == "context" {
				contexts = append(contexts, text(get(entry, "name")))
			}
			d.changed = true
			return true
		})
	}
	return contexts
}
