package projectcmd

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
)

// quotaFlags collect changes, so that a limit whose flag was not given keeps its value.
type quotaFlags struct {
	changes []func(*v1.ProjectSpec)
	unsets  bool // some change removes a limit
	timeout cliflag.Duration
}

func (o *quotaFlags) addTo(cmd *cobra.Command) {
	quotaFlag(o, cmd, "clusters", "let it have at most `N` clusters", parseCount,
		func(s *v1.ProjectSpec, n *int32) { s.Quota.Clusters = n })
	quotaFlag(o, cmd, "local-nodes", "let its users add up to `N` local nodes, on which they can become root on the host", parseCount,
		func(s *v1.ProjectSpec, n *int32) { s.Quota.LocalNodes = n })
	quotaFlag(o, cmd, "external-addresses", "let it hold at most `N` addresses of external pools", parseCount,
		func(s *v1.ProjectSpec, n *int32) { s.Quota.ExternalAddresses = n })
	quotaFlag(o, cmd, "backup-space", "let its backups take at most this `SIZE`, such as 20Gi", parseSpace,
		func(s *v1.ProjectSpec, size *resource.Quantity) { s.Quota.BackupSpace = size })
	quotaFlag(o, cmd, "image-space", "let the images that are loaded into its clusters take at most this `SIZE`", parseSpace,
		func(s *v1.ProjectSpec, size *resource.Quantity) { s.Quota.ImageSpace = size })
	quotaFlag(o, cmd, "etcd-size", "let each of its clusters have an etcd quota of at most this `SIZE`", parseSpace,
		func(s *v1.ProjectSpec, size *resource.Quantity) { s.Quota.EtcdSize = size })
	quotaFlag(o, cmd, "host-ports",
		"let its local machines use these `PORTS` of the host as a registry or proxy, such as 5000,3128", parseHostPorts,
		func(s *v1.ProjectSpec, ports []int32) { s.HostPorts = ports })
	o.timeout.AddAsTimeout(cmd)
}

// quotaFlag adds a flag for one limit. The flag also accepts "unset", which selects the zero value.
func quotaFlag[T any](o *quotaFlags, cmd *cobra.Command, name, usage string, parse func(string) (T, error), set func(*v1.ProjectSpec, T)) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		var value T
		if strings.EqualFold(text, "unset") {
			o.unsets = true
		} else {
			value, err = parse(text)
		}
		o.changes = append(o.changes, func(s *v1.ProjectSpec) { set(s, value) })
		return err
	})
}

func (o *quotaFlags) apply(spec *v1.ProjectSpec) {
	for _, change := range o.changes {
		change(spec)
	}
}

func parseCount(text string) (*int32, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return nil, errors.New("use a whole number from 0 up, or unset")
	}
	return new(int32(n)), nil
}

func parseSpace(text string) (*resource.Quantity, error) {
	size, err := resource.ParseQuantity(text)
	if err != nil || size.Sign() < 0 || strings.HasSuffix(text, "m") {
		return nil, errors.New("use a size such as 500Mi or 20Gi, or unset")
	}
	return &size, nil
}

func parseHostPorts(text string) (ports []int32, err error) {
	for word := range strings.SplitSeq(text, ",") {
		port, err := strconv.ParseUint(strings.TrimSpace(word), 10, 16)
		if err != nil || port == 0 {
			return nil, errors.New("use ports from 1 to 65535 with commas between them, or unset")
		}
		ports = append(ports, int32(port))
	}
	return slices.Compact(slices.Sorted(slices.Values(ports))), nil
}
