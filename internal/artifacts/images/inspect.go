package images

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	dockerManifestFile = "manifest.json"
	dockerIndexType    = "application/vnd.docker.distribution.manifest.list.v2+json"
	dockerConfigType   = "application/vnd.docker.container.image.v1+json"
	maxIndexDepth      = 4
	maxManifests       = 1000
)

var (
	errIncomplete = errors.New("is incomplete")
	errNoImage    = errors.New("holds no image for Linux")
	errNoName     = errors.New("holds no image with a name, so no pod could ask for it")
)

func damaged(cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) {
		return errors.New("is truncated")
	}
	return fmt.Errorf("is damaged: %w", cause)
}

// Inspect checks a whole Docker or OCI archive, plain or gzip, in bounded memory, and returns its
// images' names as a node knows them.
func Inspect(r io.Reader) (names []string, err error) {
	if names, err = inspect(r, defaultLimits); errors.Is(err, errLimit) {
		return nil, fmt.Errorf("the image archive %w; load fewer images at once, or pull them from a registry", err)
	} else if err != nil {
		return nil, fmt.Errorf("the image archive %w; write it again, such as with docker save NAME:TAG -o FILE", err)
	}
	if i := slices.IndexFunc(names, isSystem); i >= 0 {
		return nil, fmt.Errorf("the image archive holds %s, which would replace an image that the nodes need; give it another name", names[i])
	}
	return names, nil
}

func inspect(r io.Reader, l limits) (names []string, err error) {
	files, err := (&scanner{limits: l}).scan(r)
	if err != nil {
		return nil, err
	}
	// An archive can be in both formats; containerd then reads it as OCI.
	if _, ok := files[oci.ImageLayoutFile]; ok {
		names, err = (&ociArchive{contents: files}).names()
	} else if _, ok := files[dockerManifestFile]; ok {
		names, err = dockerNames(files)
	} else {
		err = fmt.Errorf("has neither %s nor %s: it is truncated, or not a Docker or OCI archive", dockerManifestFile, oci.ImageLayoutFile)
	}
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errNoName
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func dockerNames(files contents) (names []string, err error) {
	var manifests []struct {
		Config           string
		RepoTags, Layers []string
	}
	if err := files.decode(dockerManifestFile, &manifests); err != nil {
		return nil, err
	}
	if len(manifests) > maxManifests {
		return nil, errTooManyManifests
	}
	for _, m := range manifests {
		if err := checkNamedDigest(files, m.Config); err != nil {
			return nil, err
		}
		if err := checkImage(files, m.Config, m.Layers); err != nil {
			return nil, err
		}
		for _, tag := range m.RepoTags {
			name, err := normalize(tag)
			if err != nil {
				return nil, err
			}
			names = append(names, name)
		}
	}
	return names, nil
}

var errTooManyManifests = fmt.Errorf("%w: it has more than %d manifests", errLimit, maxManifests)

// checkNamedDigest verifies a configuration whose file is named for its digest, as most tools name it.
func checkNamedDigest(files contents, name string) error {
	e, err := files.file(name)
	if err != nil {
		return err
	}
	hex := strings.TrimSuffix(strings.TrimPrefix(name, "sha256:"), ".json")
	if digest.SHA256.Validate(hex) == nil && hex != e.digest.Encoded() {
		return damaged(fmt.Errorf("%q: the content does not match its digest", name))
	}
	return nil
}

// checkImage compares the named layers with those that the named configuration lists.
func checkImage(files contents, config string, layers []string) error {
	var image struct {
		OS     string
		RootFS oci.RootFS
	}
	if err := files.decode(config, &image); err != nil {
		return err
	}
	if image.OS != "" && image.OS != "linux" {
		return errNoImage
	}
	if len(image.RootFS.DiffIDs) != len(layers) {
		return damaged(fmt.Errorf("%q lists %d layers, but its manifest %d", config, len(image.RootFS.DiffIDs), len(layers)))
	}
	for i, name := range layers {
		e, err := files.file(name)
		if err != nil {
			return err
		}
		if e.unpacked != "" && e.unpacked != image.RootFS.DiffIDs[i] {
			return damaged(fmt.Errorf("%q: the content does not match its digest", name))
		}
	}
	return nil
}

// normalize gives a name as the kubelet asks for it: "web" is "docker.io/library/web:latest".
func normalize(name string) (string, error) {
	ref, err := reference.ParseDockerRef(name)
	if err != nil {
		return "", fmt.Errorf("names an image %.300q, which is not a valid name", name)
	}
	return ref.String(), nil
}
