package install

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/wetdock/wetdock/charts"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// Values are the chart's values. Its values.yaml explains them.
type Values struct {
	Image           string `json:"image"`
	EdgeImage       string `json:"edgeImage"`
	ImagePullPolicy string `json:"imagePullPolicy"`
	ImagePullSecret string `json:"imagePullSecret"`
	Advertise       string `json:"advertise"`
	Domain          string `json:"domain"`
	Network         string `json:"network"`
	Source          string `json:"source"`
	StorageClass    string `json:"storageClass"`
	Service         struct {
		Replicas    int    `json:"replicas"`
		MemoryLimit string `json:"memoryLimit"`
	} `json:"service"`
	FrontDoor struct {
		Replicas    int               `json:"replicas"`
		ServiceType string            `json:"serviceType"`
		Port        int               `json:"port"`
		NodePort    int               `json:"nodePort"`
		Annotations map[string]string `json:"annotations"`
	} `json:"frontDoor"`
	Planes struct {
		VolumeSize   string `json:"volumeSize"`
		ReplaceAfter string `json:"replaceAfter"`
	} `json:"planes"`
	Store struct {
		VolumeSize string `json:"volumeSize"`
	} `json:"store"`
	Edge struct {
		MemoryLimit  string            `json:"memoryLimit"`
		NodeSelector map[string]string `json:"nodeSelector"`
	} `json:"edge"`
}

// Defaults returns the values in the chart's values.yaml.
func Defaults() (v Values) {
	text, err := charts.Wetdock.ReadFile("wetdock/values.yaml")
	if err := errors.Join(err, yaml.UnmarshalStrict(text, &v)); err != nil {
		panic(err) // The file is embedded.
	}
	return v
}

// DefaultImage is the name of the image in this release's archive.
func DefaultImage() string { return "wetdock.local/wetdock:" + version.String() }

// Check reports each invalid value by its wetdock install flag. The chart's values.schema.json does the same for Helm.
func (v Values) Check() (err error) {
	check := func(flag, value, want string, ok bool) {
		if !ok {
			err = errors.Join(err, fmt.Errorf("--%s %q is not %s", flag, value, want))
		}
	}
	optional := func(flag, value, want string, ok func(string) bool) {
		check(flag, value, want, value == "" || ok(value))
	}
	oneOf := func(flag, value string, choices ...string) {
		check(flag, value, "one of "+strings.Join(choices, ", "), slices.Contains(choices, value))
	}
	between := func(flag string, value, least, most int) {
		check(flag, strconv.Itoa(value), fmt.Sprintf("from %d to %d", least, most), least <= value && value <= most)
	}
	size := func(flag, value, least string) {
		q, err := resource.ParseQuantity(value)
		check(flag, value, "a size of "+least+" or more", err == nil && q.Cmp(resource.MustParse(least)) >= 0)
	}
	isImage := parses(reference.ParseNormalizedNamed)
	optional("image", v.Image, "an image's name, like registry.example.com/wetdock:1.2.3", isImage)
	optional("edge-image", v.EdgeImage, "an image's name, like registry.example.com/wetdock-edge:1.2.3", isImage)
	oneOf("image-pull-policy", v.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	optional("image-pull-secret", v.ImagePullSecret, "a Secret's name", isName)
	optional("advertise", v.Advertise, "HOST:PORT, like wetdock.example.com:7443", isHostPort)
	optional("domain", v.Domain, "a domain in lower case, like k8s.example.com", isName)
	optional("network", v.Network, "a private IPv4 range from /10 to /19, like 10.208.0.0/13", func(s string) bool {
		network, err := netip.ParsePrefix(s)
		return err == nil && ipam.CheckNetwork(network) == nil
	})
	optional("source", v.Source, "an http or https URL, and a pod has none of your directories", func(s string) bool {
		return strings.HasPrefix(s, "http://") || strings.HasPrefix(s, "https://")
	})
	optional("storage-class", v.StorageClass, "a StorageClass's name", isName)
	between("replicas", v.Service.Replicas, 1, 100)
	size("memory-limit", v.Service.MemoryLimit, "128Mi")
	between("frontdoor-replicas", v.FrontDoor.Replicas, 1, 1000)
	oneOf("frontdoor-type", v.FrontDoor.ServiceType, "LoadBalancer", "NodePort", "ClusterIP")
	between("frontdoor-port", v.FrontDoor.Port, 1, 65535)
	between("frontdoor-node-port", v.FrontDoor.NodePort, 0, 65535)
	for _, key := range slices.Sorted(maps.Keys(v.FrontDoor.Annotations)) {
		check("frontdoor-annotation", key, "an annotation's key", len(validation.IsQualifiedName(strings.ToLower(key))) == 0)
	}
	if v.Planes.VolumeSize != "" {
		size("volume-size", v.Planes.VolumeSize, "1Gi")
	}
	optional("replace-after", v.Planes.ReplaceAfter, "a duration, like 5m", func(s string) bool {
		d, err := time.ParseDuration(s)
		return err == nil && d >= 0
	})
	size("store-size", v.Store.VolumeSize, "1Gi")
	size("edge-memory-limit", v.Edge.MemoryLimit, "128Mi")
	for _, key := range slices.Sorted(maps.Keys(v.Edge.NodeSelector)) {
		value := v.Edge.NodeSelector[key]
		check("edge-node-selector", key+"="+value, "a label",
			len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0)
	}
	switch door := v.FrontDoor; {
	case door.ServiceType == "NodePort" && (v.Advertise == "" || door.NodePort == 0):
		return errors.Join(err, fmt.Errorf("a NodePort Service has no one address; choose a --frontdoor-node-port, and say with --advertise what leads to %s", installation.FrontDoorService))
	case door.ServiceType == "ClusterIP" && door.NodePort != 0:
		return errors.Join(err, errors.New("a ClusterIP Service has no node port; leave --frontdoor-node-port out"))
	}
	return err
}

func parses[T any](parse func(string) (T, error)) func(string) bool {
	return func(s string) bool {
		_, err := parse(s)
		return err == nil
	}
}

func isName(s string) bool { return len(validation.IsDNS1123Subdomain(s)) == 0 }

func isHostPort(s string) bool {
	host, text, err := net.SplitHostPort(s)
	port, _ := strconv.Atoi(text)
	return err == nil && 0 < port && port <= 65535 && (isName(strings.ToLower(host)) || parses(netip.ParseAddr)(host))
}
