# The image of the service, the front doors, the store and every control plane.
# Empty means wetdock.local/wetdock:VERSION, the name in the release's archive.
image: ""
# The image of the edge; set it if you set image. Empty means wetdock.local/wetdock-edge:VERSION.
edgeImage: ""
imagePullPolicy: IfNotPresent
# The name of a pull Secret, which you put in both wetdock-system and wetdock-edge.
imagePullSecret: ""

# Where people and machines reach the front doors, as HOST:PORT. Empty means the address of their Service.
advertise: ""
# A domain whose names all lead to the front doors, for kubeconfigs with plain host names.
domain: ""
# The range for routers and machines. Empty means one that the host cluster does not seem to use.
network: ""
# A mirror with the Kubernetes versions that the image lacks. Empty means the upstream release site.
source: ""

# The class of all volumes. Empty means the host cluster's default.
storageClass: ""

service:
  memoryLimit: 2Gi
  replicas: 2

frontDoor:
  replicas: 2
  # LoadBalancer, NodePort or ClusterIP.
  serviceType: LoadBalancer
  port: 7443
  # 0 lets the host cluster choose.
  nodePort: 0
  annotations: {}

planes:
  # The size of each replica's volume. Empty means the service's default.
  volumeSize: ""
  # How long a node may be gone before its one of three replicas is replaced. Empty means the service's default.
  replaceAfter: ""

store:
  # The volume for backups, loaded images and the audit log.
  volumeSize: 20Gi

edge:
  # One edge may come to run the routers of all clusters that have load balancers.
  memoryLimit: 4Gi
  # The nodes that may hold load balancers' addresses. Empty means all.
  nodeSelector: {}
