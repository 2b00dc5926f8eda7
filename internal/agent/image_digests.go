package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/distribution/reference"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

// digestNames maps each NAME@DIGEST that a pod may ask for to a tag of that image. digests holds the digest of each name.
func digestNames(digests map[string]string) map[string]string {
	tags := map[string]string{}
	for name, digest := range digests {
		ref, _ := reference.ParseNamed(name) // containerd also lists images under their ids.
		if tagged, ok := ref.(reference.NamedTagged); ok {
			tags[tagged.Name()+"@"+digest] = name
		}
	}
	return tags
}

// syncDigestNames gives each imported image the name NAME@DIGEST, as a pull does and an import does not. Such a name is
// removed when its tag has moved, since it would pin the replaced image forever.
func (a *agent) syncDigestNames(ctx context.Context) error {
	have, err := a.pinnedImages(ctx)
	if err != nil {
		return err
	}
	want := digestNames(have)
	stateFile := a.importStatePath("digest-names-v1.json")
	var created []string
	_ = atomicfile.ReadJSON(stateFile, &created) // The file does not exist at first.
	for _, name := range created {
		if want[name] == "" && have[name] != "" {
			if _, err := a.ctr(ctx, nil, "images", "remove", "--", name); err != nil {
				return fmt.Errorf("remove the image name %s: %w", name, err)
			}
		}
	}
	if err := atomicfile.WriteJSON(stateFile, slices.Sorted(maps.Keys(want))); err != nil {
		return err
	}
	for name, tag := range want {
		if have[name] == "" {
			// --force takes over the name from a pull of the same image, which is not pinned.
			if _, err := a.ctr(ctx, nil, "images", "tag", "--local", "--force", "--", tag, name); err != nil {
				return fmt.Errorf("name the image %s by its digest: %w", tag, err)
			}
		}
	}
	return nil
}
