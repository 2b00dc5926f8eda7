//go:build linux

package console

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// versionChoices are the versions that a cluster can run, newest first.
type versionChoices struct {
	Versions []string
	Channels []channel
}

type channel struct{ Name, Version string }

func (v *pageView) versionChoices() (o versionChoices, err error) {
	var versions userapi.Versions
	err = v.call(userapi.RouteVersions, nil, &versions, v.Project)
	for _, item := range slices.Backward(versions.Items) {
		o.Versions = append(o.Versions, item.Version)
		for _, name := range item.Channels {
			o.Channels = append(o.Channels, channel{name, item.Version})
		}
	}
	return o, err
}

func (o versionChoices) newerThan(running string) []string {
	current, err := version.ParseGeneric(running)
	return slices.DeleteFunc(o.Versions, func(offered string) bool {
		other, errOther := version.ParseGeneric(offered)
		return err != nil || errOther != nil || !other.GreaterThan(current)
	})
}
