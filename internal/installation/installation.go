package installation

import (
	"context"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

const (
	// Namespace holds the service, the front doors and the store.
	Namespace = v1.SystemNamespace
	// EdgeNamespace holds the edges, which are the only privileged pods, and their desired state.
	EdgeNamespace = "wetdock-edge"
	// PlanePrefix, followed by a plane's id, names that plane's namespace.
	PlanePrefix = "wetdock-plane-"
)

// The components. Each has its name as ComponentLabel on its pods.
const (
	Service   = "service"
	FrontDoor = "frontdoor"
	Store     = "store"
	Edge      = "edge"
	Member    = "member" // one replica of a control plane
)

// Every pod of an installation has NameLabel set to Name, and a ComponentLabel.
const (
	NameLabel      = "app.kubernetes.io/name"
	Name           = "wetdock"
	ComponentLabel = "app.kubernetes.io/component"
	// PlaneLabel holds a plane's id, on its namespace and on every object in that namespace.
	PlaneLabel = "wetdock.io/plane"
	// MemberLabel holds a member's number, from 0 on, on its pod.
	MemberLabel = "wetdock.io/member"
	// OwnerLabel holds the service's id, on every namespace that the service has created or adopted.
	OwnerLabel = "wetdock.io/service"
)

// The ports of an installation's pods.
const (
	// FrontDoorPort is where a front door accepts clients.
	FrontDoorPort = 7443
	// DoorPort is where a gateway, or the leading service, accepts the connections that a front door relays.
	DoorPort = 7444
	// ControlPort is where a member or the store accepts requests from the service, over mutual TLS.
	ControlPort = 7445
	// HealthPort answers /healthz and /readyz, over plain HTTP.
	HealthPort = 7446
)

// Objects in Namespace.
const (
	// Lease is held by the leading service. Its holder is a pod's name, "_", and a random word.
	Lease = "wetdock-service"
	// FrontDoorService is the one address of the front doors.
	FrontDoorService = "wetdock-frontdoor"
	// IdentitySecret holds what a single host keeps in service.json and keys.json, under those names.
	IdentitySecret = "wetdock-identity" //nolint:gosec // A name.
	// OperatorSecret holds the operator's client configuration, under v1.KubeconfigKey. Its context has this name too.
	OperatorSecret = "wetdock-operator" //nolint:gosec // A name.
	// ServiceAccount is the service's own.
	ServiceAccount = "wetdock-service"
)

// The layout of wetdock's container image.
const (
	// Prefix holds all of wetdock's files, as after make install.
	Prefix = "/usr/local"
	// Binary is the path of wetdock itself.
	Binary = Prefix + "/bin/wetdock"
	// Cache is laid out as WETDOCK_CACHE is, and is read-only.
	Cache = Prefix + "/share/wetdock/cache"
	// Binaries holds a link to each control plane binary in the image, at its binaries.File.Rel.
	Binaries = Prefix + "/share/wetdock/programs"
	// User is the user id of every pod except the edge.
	User = 65532
)

// PlaneNamespace names a plane's namespace.
func PlaneNamespace(id string) string { return PlanePrefix + id }

// Labels returns the labels of a component's pods.
func Labels(component string) map[string]string {
	return map[string]string{NameLabel: Name, ComponentLabel: component}
}

// Dial connects to a pod's port.
type Dial func(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error)

// Direct is the Dial for a process inside the host cluster.
func Direct(ctx context.Context, pod *corev1.Pod, port int) (net.Conn, error) {
	if pod.Status.PodIP == "" {
		return nil, &net.AddrError{Err: "the pod has no address yet", Addr: pod.Name}
	}
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(port)))
}
