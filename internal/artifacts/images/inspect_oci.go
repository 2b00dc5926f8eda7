package images

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// ociArchive checks an archive in the OCI image layout.
type ociArchive struct {
	contents
	visited int // manifests and indexes, which may refer to each other many times over
}

func (a *ociArchive) names() (names []string, err error) {
	var index oci.Index
	if err := a.decode(oci.ImageIndexFile, &index); err != nil {
		return nil, err
	}
	for _, d := range index.Manifests {
		name, err := ociName(d.Annotations)
		if err != nil {
			return nil, err
		}
		// An entry that has no name and is not an image, such as an attestation, does no harm.
		if err := a.check(d, 0); err != nil && (name != "" || !errors.Is(err, errNoImage)) {
			return nil, err
		}
		if name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

// ociName returns the name that containerd gives an image, or "" if it has only a tag or nothing.
func ociName(annotations map[string]string) (string, error) {
	name := annotations[nameAnnotation]
	if ref := annotations[oci.AnnotationRefName]; name == "" && strings.ContainsAny(ref, "/:@") {
		name = ref
	}
	if name == "" {
		return "", nil
	}
	full, err := normalize(name)
	if err == nil && full != name {
		// containerd keeps an OCI archive's names as they are, and pods ask for full ones.
		err = fmt.Errorf("names an image %q, which a node finds only under its full name %q", name, full)
	}
	return full, err
}

// check succeeds if d leads to a complete image for Linux.
func (a *ociArchive) check(d oci.Descriptor, depth int) error {
	a.visited++
	if a.visited > maxManifests || depth > maxIndexDepth {
		return errTooManyManifests
	}
	name, err := a.blob(d)
	if err != nil {
		return err
	}
	if d.MediaType == oci.MediaTypeImageIndex || d.MediaType == dockerIndexType {
		return a.checkIndex(name, depth)
	}
	var manifest oci.Manifest
	if err := a.decode(name, &manifest); err != nil {
		return err
	}
	if kind := manifest.Config.MediaType; kind != oci.MediaTypeImageConfig && kind != dockerConfigType {
		return errNoImage // An OCI artifact, such as the provenance that docker build adds.
	}
	config, err := a.blob(manifest.Config)
	if err != nil {
		return err
	}
	layers := make([]string, len(manifest.Layers))
	for i, layer := range manifest.Layers {
		layers[i], err = a.blob(layer)
		if err != nil {
			return err
		}
	}
	return checkImage(a.contents, config, layers)
}

// checkIndex needs only one complete image: an archive often lists every platform, but holds only one.
func (a *ociArchive) checkIndex(name string, depth int) error {
	var index oci.Index
	if err := a.decode(name, &index); err != nil {
		return err
	}
	var incomplete error
	complete := false
	for _, d := range index.Manifests {
		switch err := a.check(d, depth+1); {
		case err == nil:
			complete = true
		case errors.Is(err, errIncomplete):
			incomplete = err
		case !errors.Is(err, errNoImage):
			return err
		}
	}
	if complete {
		return nil
	}
	return cmp.Or(incomplete, errNoImage)
}

// blob returns the name of the file that d describes.
func (a *ociArchive) blob(d oci.Descriptor) (string, error) {
	name := blobPath(d.Digest)
	e, err := a.file(name)
	if err == nil && (e.digest != d.Digest || e.size != d.Size) {
		err = damaged(fmt.Errorf("%q does not match the digest and size in its manifest", name))
	}
	return name, err
}
