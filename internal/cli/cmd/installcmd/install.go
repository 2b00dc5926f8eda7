// Package installcmd implements wetdock install and wetdock uninstall.
package installcmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/service/install"
)

// NewInstall returns the install command.
func NewInstall(a *app.App) *cobra.Command {
	v := install.Defaults()
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Print the manifests that run the service on Kubernetes",
		Long:  "Print the manifests that run the service on a Kubernetes cluster. It changes nothing itself. To upgrade, apply those of a newer wetdock, with the same flags.",
		Example: `  wetdock install --image registry.example.com/wetdock:1.2.3 | kubectl apply --server-side -f -
  wetdock login --management-kubeconfig ~/.kube/config`,
		RunE: func(*cobra.Command, []string) error {
			if err := v.Check(); err != nil {
				return clierr.Usagef("%v", err)
			}
			objects, err := install.Install(v)
			if err != nil {
				return err
			}
			return install.Write(a.Stdout, objects)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&v.Image, "image", "", "the `IMAGE` of the service and the control planes (default "+install.DefaultImage()+")")
	flags.StringVar(&v.EdgeImage, "edge-image", "", "the `IMAGE` of the edge (default: that of --image, with -edge before its tag)")
	flags.StringVar(&v.ImagePullPolicy, "image-pull-policy", v.ImagePullPolicy, "the images' pull `POLICY`")
	flags.StringVar(&v.ImagePullSecret, "image-pull-secret", "",
		"the `NAME` of a pull Secret, which you put in wetdock-system and wetdock-edge")
	flags.StringVar(&v.Advertise, "advertise", "",
		"where users and machines reach the front doors, as `HOST:PORT` (default: their Service's address)")
	flags.StringVar(&v.Domain, "domain", "", "a `DOMAIN` whose names all lead to the front doors, for kubeconfigs with plain host names")
	flags.StringVar(&v.Network, "network", "", "the `CIDR` range for routers and machines (default: one that the host cluster does not use)")
	flags.StringVar(&v.Source, "source", "", "the `URL` of a mirror with Kubernetes binaries")
	flags.StringVar(&v.StorageClass, "storage-class", "", "the `CLASS` of all volumes (default: the host cluster's)")
	flags.IntVar(&v.Service.Replicas, "replicas", v.Service.Replicas, "run `N` replicas of the service")
	flags.StringVar(&v.Service.MemoryLimit, "memory-limit", v.Service.MemoryLimit, "the `SIZE` of the memory of each replica of the service")
	flags.IntVar(&v.FrontDoor.Replicas, "frontdoor-replicas", v.FrontDoor.Replicas, "run `N` front doors")
	flags.StringVar(&v.FrontDoor.ServiceType, "frontdoor-type", v.FrontDoor.ServiceType,
		"the `TYPE` of the front doors' Service: LoadBalancer, NodePort or ClusterIP")
	flags.IntVar(&v.FrontDoor.Port, "frontdoor-port", v.FrontDoor.Port, "the `PORT` of the front doors' Service")
	flags.IntVar(&v.FrontDoor.NodePort, "frontdoor-node-port", 0, "the front doors' `PORT` on the nodes")
	flags.StringToStringVar(&v.FrontDoor.Annotations, "frontdoor-annotation", nil,
		"an annotation for the front doors' Service, as `KEY=VALUE`; repeat for more")
	flags.StringVar(&v.Planes.VolumeSize, "volume-size", "", "the `SIZE` of the volume of each control plane's replica (default 8Gi)")
	flags.StringVar(&v.Planes.ReplaceAfter, "replace-after", "",
		"replace one of three replicas once its node has been gone for this `DURATION` (default 5m)")
	flags.StringVar(&v.Store.VolumeSize, "store-size", v.Store.VolumeSize,
		"the `SIZE` of the volume for backups, loaded images and the audit log")
	flags.StringVar(&v.Edge.MemoryLimit, "edge-memory-limit", v.Edge.MemoryLimit, "the `SIZE` of each edge's memory, with its routers")
	flags.StringToStringVar(&v.Edge.NodeSelector, "edge-node-selector", nil,
		"run edges only on nodes with this label, as `KEY=VALUE`; repeat for more")
	return cmd
}
