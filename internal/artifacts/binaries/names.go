package binaries

// The names of a control plane's upstream binaries.
const (
	Etcd              = "etcd"
	EtcdTool          = "etcdutl"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)
