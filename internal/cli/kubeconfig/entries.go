package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// ownerExtension is the name of the extension that marks wetdock's entries. kubectl preserves extensions.
const ownerExtension = "wetdock.io/owner"

// sections are a kubeconfig's lists, each with the key that holds the body of its entries.
var sections = []struct{ list, body string }{{"clusters", "cluster"}, {"contexts", "context"}, {"users", "user"}}

// Owner identifies the service and cluster that entries belong to.
type Owner struct {
	Service string
	Cluster string // PROJECT/NAME
}

// covers reports whether other equals o or, if o names no cluster, whether other belongs to the same service.
func (o Owner) covers(other Owner) bool {
	return other.Service != "" && o.Service == other.Service && (o.Cluster == "" || o.Cluster == other.Cluster)
}

func (o Owner) extension() *yaml.Node {
	return mapping(
		scalar("extension"), mapping(scalar("cluster"), scalar(o.Cluster), scalar("service"), scalar(o.Service)),
		scalar("name"), scalar(ownerExtension),
	)
}

func ownerOf(body *yaml.Node) Owner {
	mark := get(named(get(body, "extensions"), ownerExtension), "extension")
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

// merge copies in the entries with the given name, and reports whether they replaced those of another owner.
// It preserves what the user has added to the owner's entries, such as a namespace.
func (d *document) merge(from *document, name string, owner Owner) (replaced bool) {
	for _, s := range sections {
		fresh := get(named(get(from.root, s.list), name), s.body)
		entry := named(get(d.root, s.list), name)
		if entry == nil {
			entry = mapping(scalar("name"), scalar(name))
			d.add(d.root, s.list, entry)
		}
		if body := get(entry, s.body); ownerOf(body) != owner {
			replaced = replaced || body != nil
			d.set(entry, s.body, mapping())
		}
		body := get(entry, s.body)
		for pair := range slices.Chunk(items(fresh), 2) {
			if key := pair[0].Value; get(body, key) == nil || key != "namespace" && key != "extensions" {
				d.set(body, key, pair[1])
			}
		}
		if ownerOf(body) != owner {
			d.add(body, "extensions", owner.extension())
		}
	}
	return replaced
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
