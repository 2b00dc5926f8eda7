---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: addresspools.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: AddressPool
    listKind: AddressPoolList
    plural: addresspools
    shortNames:
    - pool
    singular: addresspool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.range
      name: Range
      type: string
    - jsonPath: .status.used
      name: Used
      type: integer
    - jsonPath: .status.size
      name: Size
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: AddressPool is a range of IPv4 addresses that are allocated to
          load balancers.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AddressPoolSpec is what the operator offers.
            properties:
              default:
                description: Default makes this the pool for those projects' Services
                  that do not name one.
                type: boolean
              localAddress:
                description: LocalAddress is the host's own address at which the pool's
                  packets arrive. Set it for a pool of one address behind one-to-one
                  NAT.
                format: ipv4
                type: string
              projects:
                default:
                - default
                description: Projects lists the projects that may use the pool. "*"
                  means all.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
              quota:
                description: Quota is the maximum number of addresses that one project
                  may hold in this pool. Zero means no limit.
                format: int32
                minimum: 0
                type: integer
              range:
                description: Range is one address, a network such as 192.0.2.16/28,
                  or FIRST-LAST.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: cannot change; create another pool
                  rule: self == oldSelf
              reserved:
                description: Reserved lists addresses that are allocated only to a
                  Service that requests them with loadBalancerIP.
                items:
                  description: Reservation keeps an address for a project.
                  properties:
                    address:
                      format: ipv4
                      type: string
                    project:
                      default: default
                      maxLength: 63
                      type: string
                  required:
                  - address
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - address
                x-kubernetes-list-type: map
              type:
                default: External
                description: Exposure says which clients can reach a load balancer.
                enum:
                - External
                - Internal
                type: string
                x-kubernetes-validations:
                - message: cannot change; create another pool
                  rule: self == oldSelf
              via:
                description: Via names the host's network interfaces through which
                  an internal pool may be reached.
                items:
                  pattern: ^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,14}$
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
            required:
            - range
            type: object
            x-kubernetes-validations:
            - message: only an Internal pool has links; an External one is reached
                by all
              rule: '!has(self.via) || self.type == ''Internal'''
          status:
            default:
              observedGeneration: -1
            description: AddressPoolStatus is how a pool is used.
            properties:
              accepted:
                description: Accepted is set once the range is known to be valid and
                  unused. Only then are addresses allocated from the pool.
                type: boolean
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              localAddress:
                description: |-
                  LocalAddress is copied from the spec. If the pool holds only the advertised address, and the host does not have
                  that address, it is the host's main address.
                type: string
              observedGeneration:
                format: int64
                type: integer
              released:
                description: Released lists the released addresses, oldest first.
                  They are reused in this order, after all other addresses.
                items:
                  type: string
                type: array
              size:
                format: int32
                type: integer
              used:
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: backups.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: Backup
    listKind: BackupList
    plural: backups
    singular: backup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.size
      name: Size
      type: integer
    - jsonPath: .status.taken
      name: Taken
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Backup is a copy of one cluster's etcd, keys and spec. It is Ready once stored, and Stalled if it failed.
          It does not include the contents of the cluster's volumes. It outlives its cluster, and deleting it deletes its file.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: BackupSpec says what to back up.
            properties:
              cluster:
                description: Cluster names a Cluster in the same project.
                maxLength: 40
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              importID:
                description: 'ImportID is set by wetdock backup import. No new backup
                  is taken: the store already has the file, with this ID in its name.'
                pattern: ^[a-z2-7]{10}$
                type: string
              reason:
                default: Manual
                description: BackupReason says why a backup was made.
                enum:
                - Manual
                - Schedule
                - Upgrade
                - Restore
                - Rotation
                - Deletion
                - Change
                type: string
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - message: cannot change; make another backup
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: BackupStatus describes what was stored.
            properties:
              clusterID:
                description: ClusterID distinguishes the backup's cluster from a later
                  one with the same name.
                type: string
              clusterSpec:
                description: ClusterSpec is the cluster's spec, with the version and
                  the ranges that were in use.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expires:
                description: |-
                  Expires is when the service deletes the backup. Only the automatic backups of a deleted cluster expire,
                  and they do not count against the quota.
                format: date-time
                type: string
              key:
                description: Key is the ID of the key that the backup is encrypted
                  with.
                type: string
              observedGeneration:
                format: int64
                type: integer
              size:
                description: Size is in bytes, as stored.
                format: int64
                type: integer
              store:
                description: Store is the ID of the store that holds the backup.
                type: string
              taken:
                description: Taken is when the backup was taken.
                format: date-time
                type: string
              version:
                description: Version is the cluster's Kubernetes version.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name may have at most 100 characters
          rule: size(self.metadata.name) <= 100
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: clusters.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.readyNodes
      name: Ready nodes
      type: integer
    - jsonPath: .status.phase
      name: Phase
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Cluster is a Kubernetes cluster whose control plane wetdock hosts.
          Its admin kubeconfig appears beside it, in the Secret NAME-kubeconfig.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: ClusterSpec is the desired state of a cluster.
            properties:
              addons:
                description: Addons are what wetdock runs in a cluster. All are on
                  by default.
                properties:
                  dns:
                    description: DNS is CoreDNS, which resolves Services' names.
                    properties:
                      enabled:
                        type: boolean
                      extraConfig:
                        description: ExtraConfig holds Corefile directives for the
                          main server block, such as rewrite or hosts.
                        maxLength: 32768
                        type: string
                      extraServers:
                        description: ExtraServers holds whole Corefile server blocks,
                          such as one that forwards a company's zone.
                        maxLength: 32768
                        type: string
                    type: object
                  metricsServer:
                    description: MetricsServer serves kubectl top and the HorizontalPodAutoscaler.
                    properties:
                      enabled:
                        type: boolean
                    type: object
                  storage:
                    description: Storage is the default StorageClass, with volumes
                      on a node's own disk.
                    properties:
                      enabled:
                        type: boolean
                    type: object
                type: object
              admissionPlugins:
                description: AdmissionPlugins changes the API server's default set.
                properties:
                  disable:
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  enable:
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
              backups:
                description: BackupPolicy says when a cluster is backed up automatically.
                properties:
                  keep:
                    description: Keep is how many scheduled backups are kept. The
                      default is 7.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  schedule:
                    description: |-
                      Schedule is in cron format, such as "0 3 * * *", in UTC unless it starts like "TZ=Europe/Berlin ".
                      The default is once a day. "off" disables scheduled backups, and keeps those that exist.
                    maxLength: 128
                    type: string
                type: object
              channel:
                description: Channel lets the service upgrade the cluster. Without
                  one, the cluster stays at its version.
                enum:
                - rapid
                - regular
                - stable
                type: string
              deletionProtection:
                description: DeletionProtection makes the management API refuse to
                  delete the cluster.
                type: boolean
              etcd:
                description: Etcd configures the store of a cluster's objects.
                properties:
                  quota:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Quota is the size at which etcd refuses writes, from
                      16Mi to 8Gi. The default is 2Gi. A change restarts etcd.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
              extraAPIs:
                description: ExtraAPIs turns on API versions that are off by default,
                  such as "admissionregistration.k8s.io/v1beta1".
                items:
                  maxLength: 128
                  pattern: ^[a-z][a-z0-9.]*/v[0-9]+(alpha|beta)[0-9]+$
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              featureGates:
                additionalProperties:
                  type: boolean
                description: FeatureGates are set on every Kubernetes component.
                maxProperties: 128
                type: object
              joinedNodes:
                description: JoinedNodes is the number of joined machines to expect.
                  The cluster is not Ready with fewer.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              localMachines:
                description: LocalMachines describes each local machine.
                properties:
                  admissionTimeoutSeconds:
                    description: AdmissionTimeoutSeconds is how long a new machine
                      has to enrol before it is replaced. The default is 60.
                    format: int32
                    maximum: 3600
                    minimum: 1
                    type: integer
                  cpu:
                    anyOf:
                    - type: integer
                    - type: string
                    description: CPU limits each machine, such as "2" or "500m". The
                      default is the whole host.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Memory limits each machine, such as "4Gi". The default
                      is the whole host.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  mounts:
                    description: Mounts are host directories that are mounted in each
                      machine. A change restarts the machines.
                    items:
                      description: Mount mounts a host directory or file in a local
                        machine, where a hostPath volume can reach it.
                      properties:
                        readOnly:
                          type: boolean
                        source:
                          description: Source is an absolute path on the host.
                          maxLength: 1024
                          type: string
                        target:
                          description: Target is an absolute path in the machine.
                          maxLength: 1024
                          type: string
                      required:
                      - source
                      - target
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - target
                    x-kubernetes-list-type: map
                type: object
              network:
                default: {}
                description: Network is a cluster's pod network.
                properties:
                  allowUnencryptedPaths:
                    description: |-
                      AllowUnencryptedPaths lets joined machines reach each other by routes and VXLAN, which are faster than the
                      encrypted tunnel. Whoever is on the network between them can then read and forge pod traffic.
                    type: boolean
                  apiSourceRanges:
                    description: APISourceRanges are the only ranges from which the
                      cluster's API may be called. The cluster's own nodes are always
                      allowed.
                    items:
                      maxLength: 43
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: must be ranges such as 192.0.2.0/24
                      rule: self.all(r, isCIDR(r))
                  cni:
                    default: wetdock
                    description: CNI is "none" to leave the pod network to a plugin
                      of your own.
                    enum:
                    - wetdock
                    - none
                    type: string
                    x-kubernetes-validations:
                    - message: cannot change; make a new cluster with the other pod
                        network
                      rule: self == oldSelf
                  podRange:
                    description: |-
                      PodRange is an IPv4 range from /8 to /24. Each node takes a /24 of it.
                      The default is 10.244.0.0/16, or another if the host routes that one.
                    maxLength: 18
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IPv4 range from /8 to /24 that starts at
                        its first address, such as 10.244.0.0/16
                      rule: isCIDR(self) && cidr(self).ip().family() == 4 && cidr(self)
                        == cidr(self).masked() && cidr(self).prefixLength() >= 8 &&
                        cidr(self).prefixLength() <= 24
                  relayOnly:
                    description: RelayOnly sends all packets between hosts through
                      the encrypted tunnel, even with allowUnencryptedPaths.
                    type: boolean
                  serviceRange:
                    description: |-
                      ServiceRange is an IPv4 range from /12 to /27.
                      The default is 10.96.0.0/16, or another if the host routes that one.
                    maxLength: 18
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IPv4 range from /12 to /27 that starts at
                        its first address, such as 10.96.0.0/16
                      rule: isCIDR(self) && cidr(self).ip().family() == 4 && cidr(self)
                        == cidr(self).masked() && cidr(self).prefixLength() >= 12
                        && cidr(self).prefixLength() <= 27
                type: object
                x-kubernetes-validations:
                - fieldPath: .podRange
                  message: cannot change; make a new cluster with the other range
                  rule: has(self.podRange) == has(oldSelf.podRange) && (!has(self.podRange)
                    || self.podRange == oldSelf.podRange)
                - fieldPath: .serviceRange
                  message: cannot change; make a new cluster with the other range
                  rule: has(self.serviceRange) == has(oldSelf.serviceRange) && (!has(self.serviceRange)
                    || self.serviceRange == oldSelf.serviceRange)
                - fieldPath: .serviceRange
                  message: overlaps podRange; choose ranges that are apart
                  rule: '!has(self.podRange) || !has(self.serviceRange) || !isCIDR(self.podRange)
                    || !isCIDR(self.serviceRange) || !(cidr(self.podRange).containsCIDR(self.serviceRange)
                    || cidr(self.serviceRange).containsCIDR(self.podRange))'
              nodeLabels:
                additionalProperties:
                  type: string
                description: NodeLabels are put on every node.
                maxProperties: 64
                type: object
              nodeTaints:
                description: NodeTaints are put on every node.
                items:
                  description: Taint keeps pods that do not tolerate it off a node.
                  properties:
                    effect:
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      type: string
                    value:
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 32
                type: array
              nodes:
                default: 0
                description: Nodes is the number of local machines. Joined machines
                  are not counted.
                format: int32
                maximum: 64
                minimum: 0
                type: integer
              proxy:
                description: Proxy is the HTTP proxy through which nodes pull images.
                properties:
                  credentialsSecret:
                    description: CredentialsSecret names a Secret in the Cluster's
                      namespace, with "username" and "password".
                    type: string
                  noProxy:
                    description: NoProxy lists hosts, domains and ranges to reach
                      directly. The cluster's own are added.
                    items:
                      type: string
                    maxItems: 128
                    type: array
                  url:
                    description: URL is the proxy's address, such as "http://proxy.example:3128",
                      without credentials.
                    maxLength: 1024
                    type: string
                required:
                - url
                type: object
              registries:
                description: Registries says how nodes reach image registries.
                items:
                  description: Registry says how to reach one image registry. A mirror
                    that needs a CA or credentials gets an entry of its own.
                  properties:
                    ca:
                      description: CA holds the PEM certificates of a private CA.
                      maxLength: 65536
                      type: string
                    credentialsSecret:
                      description: CredentialsSecret names a Secret in the Cluster's
                        namespace, with "username" and "password" or a ".dockerconfigjson".
                      type: string
                    host:
                      description: Host is the registry as images name it, such as
                        "docker.io" or "registry.example:5000", or "*" for all others.
                      maxLength: 260
                      type: string
                    mirrors:
                      description: Mirrors are URLs to try before the registry itself.
                      items:
                        type: string
                      maxItems: 8
                      type: array
                    plainHTTP:
                      description: PlainHTTP reaches the registry without TLS.
                      type: boolean
                  required:
                  - host
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - host
                x-kubernetes-list-type: map
              replicas:
                description: |-
                  Replicas is the number of control plane replicas. The default is 1. Three replicas need a service that runs on Kubernetes.
                  It can grow, but not shrink.
                enum:
                - 1
                - 3
                format: int32
                type: integer
              restoreFrom:
                description: RestoreFrom names a Backup in the same project, whose
                  objects a new cluster starts with. It has no effect on an existing
                  cluster.
                maxLength: 100
                type: string
              stopped:
                description: Stopped stops the control plane and the local machines,
                  and keeps their data and addresses.
                type: boolean
              upgrades:
                description: UpgradePolicy says when and how a cluster is upgraded.
                properties:
                  ignore:
                    description: Ignore names safeguards that every upgrade skips,
                      for as long as it is set.
                    items:
                      description: Override names a safeguard that an upgrade skips.
                      enum:
                      - removed-apis
                      - disruption-budgets
                      - regressions
                      - backup
                      type: string
                    maxItems: 4
                    type: array
                    x-kubernetes-list-type: set
                  notice:
                    description: Notice is the minimum time from announcing a channel's
                      upgrade to beginning it. The default is 24h.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a time such as 24h, 90m or 0s
                      rule: self.matches('^([0-9]{1,4}[hms]){1,3}$')
                  paused:
                    description: Paused suspends a channel's upgrades. An upgrade
                      that has begun halts before its next node or minor version.
                    type: boolean
                  window:
                    description: |-
                      Window is when a channel's upgrade may begin, such as "Sat,Sun 02:00-06:00" or "Mon-Fri 22:00-04:00 Europe/Berlin".
                      The default is "02:00-06:00", each day, in UTC.
                    maxLength: 128
                    type: string
                type: object
              version:
                description: |-
                  Version is a Kubernetes minor version, such as "1.34", or an exact version, such as "1.34.3".
                  The default is the newest tested minor that the service has. Setting a newer version upgrades the cluster.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be 1.32 or newer, written like 1.34 or 1.34.3
                  rule: self.matches('^v?1[.](3[2-9]|[4-9][0-9])([.][0-9]+)?$')
            type: object
            x-kubernetes-validations:
            - fieldPath: .channel
              message: cannot stand beside version; give one of them
              rule: '!has(self.version) || !has(self.channel)'
          status:
            default:
              observedGeneration: -1
            description: ClusterStatus is what the service has decided and observed.
            properties:
              accepted:
                description: Accepted is the last valid spec. The cluster runs on
                  it while a newer one is refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              acceptedGeneration:
                description: AcceptedGeneration is that spec's generation.
                format: int64
                type: integer
              comingBackup:
                description: ComingBackup is the next one of the schedule.
                properties:
                  due:
                    format: date-time
                    type: string
                  schedule:
                    description: Schedule is the schedule from which Due was computed.
                    type: string
                required:
                - due
                - schedule
                type: object
              comingUpgrade:
                description: ComingUpgrade announces an upgrade.
                properties:
                  announced:
                    description: Announced is when the service first saw that the
                      upgrade is due.
                    format: date-time
                    type: string
                  blocked:
                    description: Blocked says why the upgrade cannot begin.
                    type: string
                  notBefore:
                    description: NotBefore is the earliest time at which the upgrade
                      begins. It is absent while upgrades are paused.
                    format: date-time
                    type: string
                  version:
                    type: string
                required:
                - announced
                - version
                type: object
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deletion:
                description: Deletion is present while the cluster is being deleted.
                properties:
                  message:
                    description: Message says what the step waits for.
                    type: string
                  step:
                    description: DeletionStep is one step of a cluster's deletion.
                    type: string
                required:
                - step
                type: object
              endpoint:
                description: Endpoint is the API server's address.
                type: string
              etcd:
                description: Etcd is empty unless etcd has ever been full.
                properties:
                  controllersRestartedAt:
                    description: ControllersRestartedAt is when the controller manager
                      was last restarted because etcd had refused writes.
                    format: date-time
                    type: string
                  raisedLimit:
                    description: |-
                      RaisedLimit is the size in bytes up to which etcd may grow while it is over its quota, since deleting
                      a pod or a namespace needs writes. While it is set, the cluster refuses new objects.
                    format: int64
                    type: integer
                type: object
              id:
                description: ID is random. Everything that wetdock creates for the
                  cluster carries it.
                type: string
              images:
                description: Images are the loaded and the pending archives, oldest
                  first. Every node gets them.
                items:
                  description: Image is an archive from wetdock image load.
                  properties:
                    error:
                      description: Error says why the archive is not loaded, while
                        no node holds it and every connected one fails to import it.
                        They keep trying.
                      type: string
                    names:
                      description: Names are the images in it.
                      items:
                        type: string
                      type: array
                    pending:
                      description: Pending is true until a node has imported the archive.
                        If every connected node fails to, the archive is dropped.
                      type: boolean
                    serial:
                      description: Serial grows with each load, so that an archive
                        that is loaded again is imported again.
                      format: int64
                      type: integer
                    sha256:
                      description: SHA256 is the archive's digest.
                      type: string
                    size:
                      description: Size is the archive's size in bytes.
                      format: int64
                      type: integer
                  required:
                  - names
                  - serial
                  - sha256
                  - size
                  type: object
                type: array
              localNodes:
                description: LocalNodes counts the local machines.
                format: int32
                type: integer
              network:
                description: Network holds the ranges in use.
                properties:
                  nodeRange:
                    description: NodeRange holds the machines' wetdock addresses.
                      It is absent until the cluster first has a machine or a load
                      balancer.
                    type: string
                  podRange:
                    description: PodRange holds the pods' addresses.
                    type: string
                  serviceRange:
                    description: ServiceRange holds the Services' addresses.
                    type: string
                required:
                - podRange
                - serviceRange
                type: object
              nodes:
                description: Nodes counts all machines, local and joined.
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
              operations:
                description: Operations are the recent ones, newest first.
                items:
                  description: Operation describes one operation on a cluster, with
                    everything that is needed to resume it.
                  properties:
                    finished:
                      format: date-time
                      type: string
                    hurried:
                      description: Hurried is true if a rotation gives pods no time
                        to read their new tokens, or a stop gives them no time to
                        terminate.
                      type: boolean
                    message:
                      description: Message says what the operation is waiting for,
                        or explains its outcome.
                      type: string
                    outcome:
                      description: Outcome is the state or the result of an operation.
                      enum:
                      - Running
                      - Halted
                      - Succeeded
                      - Failed
                      type: string
                    passed:
                      description: Passed lists the most recent earlier steps, oldest
                        first. It is cleared when the operation finishes.
                      items:
                        type: string
                      type: array
                    requestedBy:
                      description: RequestedBy is a user, a channel, or the client
                        that edited the Cluster.
                      type: string
                    restore:
                      description: Restore is what an operation restores.
                      properties:
                        backup:
                          description: Backup names a Backup in the same project.
                          type: string
                        priorBackup:
                          description: PriorBackup names the backup of the data that
                            the restore replaces. It is cleared if that could not
                            be made.
                          type: string
                        priorBackupRequired:
                          description: PriorBackupRequired makes the restore fail
                            if readable data cannot be backed up first.
                          type: boolean
                        rollsBack:
                          description: RollsBack is true if the restore undoes an
                            upgrade. It then resets the spec's version, or pauses
                            the channel's upgrades.
                          type: boolean
                        suspendedCronJobs:
                          description: SuspendedCronJobs counts the CronJobs that
                            were suspended because the original cluster still exists.
                          format: int32
                          type: integer
                        version:
                          description: Version is that backup's Kubernetes version.
                          type: string
                      required:
                      - backup
                      type: object
                    serial:
                      description: Serial counts a cluster's operations from 1.
                      format: int64
                      type: integer
                    started:
                      format: date-time
                      type: string
                    step:
                      description: Step is the current step.
                      type: string
                    stepStarted:
                      description: StepStarted is when the current step began.
                      format: date-time
                      type: string
                    summary:
                      description: Summary says what the operation does, such as "upgrade
                        from 1.33.4 to 1.34.3".
                      type: string
                    type:
                      description: OperationType says what is done to a cluster.
                      enum:
                      - Upgrade
                      - Restore
                      - Rotate
                      - Stop
                      - Start
                      type: string
                    upgrade:
                      description: Upgrade is the progress of an upgrade.
                      properties:
                        automatic:
                          description: Automatic marks a channel's upgrade, which
                            spec.upgrades.paused can halt.
                          type: boolean
                        backup:
                          description: Backup names the backup that was made before
                            this version.
                          type: string
                        baseline:
                          description: Baseline holds digests of what was healthy
                            before the upgrade. It is cleared when the upgrade finishes.
                          format: byte
                          type: string
                        from:
                          type: string
                        generation:
                          description: Generation is the generation of the spec when
                            the upgrade began.
                          format: int64
                          type: integer
                        ignore:
                          items:
                            description: Override names a safeguard that an upgrade
                              skips.
                            enum:
                            - removed-apis
                            - disruption-budgets
                            - regressions
                            - backup
                            type: string
                          type: array
                        node:
                          description: Node is the node that is being upgraded.
                          type: string
                        path:
                          description: Path holds the versions to go through, one
                            minor at a time. The last is the target.
                          items:
                            type: string
                          type: array
                        version:
                          description: Version is the version in Path that is being
                            rolled out.
                          type: string
                      required:
                      - from
                      - generation
                      - path
                      - version
                      type: object
                  required:
                  - outcome
                  - requestedBy
                  - serial
                  - started
                  - summary
                  - type
                  type: object
                type: array
              phase:
                description: |-
                  Phase sums up the conditions in one word: Creating, Ready, NotReady, Stalled, Unknown, Stopping, Stopped, Starting,
                  Upgrading, Restoring, Rotating or Deleting.
                type: string
              readyNodes:
                description: ReadyNodes counts the machines that are Ready.
                format: int32
                type: integer
              readyReplicas:
                description: ReadyReplicas counts those that serve.
                format: int32
                type: integer
              replicas:
                description: Replicas counts the control plane's members. It is 0
                  until the plane has first served.
                format: int32
                type: integer
              stopped:
                description: Stopped is true while nothing of the cluster is meant
                  to run.
                type: boolean
              version:
                description: Version is the exact Kubernetes version of the control
                  plane.
                maxLength: 32
                type: string
              warnings:
                description: Warnings name the guarantees that the host cluster does
                  not provide.
                items:
                  type: string
                type: array
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.version
          message: is older than the cluster, and Kubernetes cannot be downgraded;
            restore a backup from before the upgrade
          rule: '!has(self.spec.version) || has(oldSelf.spec.version) && self.spec.version
            == oldSelf.spec.version || !has(oldSelf.status.version) || int(self.spec.version.split(''.'')[1])
            >= int(oldSelf.status.version.split(''.'')[1])'
        - message: metadata.name must be 1 to 40 lower-case letters, digits and dashes,
            and start and end with a letter or digit
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.nodes
        statusReplicasPath: .status.localNodes
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: firewallrules.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: FirewallRule
    listKind: FirewallRuleList
    plural: firewallrules
    singular: firewallrule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.sources
      name: Sources
      type: string
    - jsonPath: .spec.ports
      name: Ports
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          FirewallRule restricts the traffic that load balancers admit, and can never widen it. In a project, it applies to that project's
          clusters. In wetdock-system it belongs to the operator, and applies to a pool.

          A Deny blocks its sources and ports. Once an Allow applies to a load balancer, only traffic that matches an Allow of the same
          owner is admitted. A packet must pass the Service's source ranges, the project's rules and the operator's rules.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: FirewallRuleSpec selects load balancers and packets. An omitted
              field matches everything.
            properties:
              action:
                description: FirewallAction is what a rule does.
                enum:
                - Allow
                - Deny
                type: string
              cluster:
                maxLength: 40
                type: string
              pool:
                maxLength: 253
                type: string
              ports:
                items:
                  description: PortRange is one port, or a range of ports.
                  properties:
                    endPort:
                      format: int32
                      maximum: 65535
                      type: integer
                    port:
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      description: Protocol is TCP or UDP. If it is omitted, both
                        match.
                      enum:
                      - TCP
                      - UDP
                      type: string
                  required:
                  - port
                  type: object
                  x-kubernetes-validations:
                  - message: endPort must not be below port
                    rule: '!has(self.endPort) || self.endPort >= self.port'
                maxItems: 100
                type: array
              service:
                description: Service is NAMESPACE/NAME.
                pattern: ^[a-z0-9-]{1,63}/[a-z0-9-]{1,63}$
                type: string
              sources:
                description: Sources are IPv4 networks, such as 192.0.2.0/24 or 192.0.2.7/32.
                items:
                  maxLength: 18
                  type: string
                  x-kubernetes-validations:
                  - message: must be an IPv4 network, such as 192.0.2.0/24 or 192.0.2.7/32
                    rule: isCIDR(self) && cidr(self).ip().family() == 4
                maxItems: 1000
                type: array
            required:
            - action
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: loadbalancers.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: LoadBalancer
    listKind: LoadBalancerList
    plural: loadbalancers
    shortNames:
    - lb
    singular: loadbalancer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          LoadBalancer describes one Service's load balancer, and claims its address. wetdock writes it,
          and derives the kernel's rules from it alone. To change it, change the Service.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: LoadBalancerSpec is what a Service was granted. Without a
              VirtualAddress it is closed.
            properties:
              address:
                description: Address is the one that the Service publishes. A closed
                  load balancer keeps it for when it opens again.
                format: ipv4
                type: string
              affinitySeconds:
                description: AffinitySeconds is how long an idle client keeps its
                  node. Zero means no affinity.
                format: int32
                minimum: 0
                type: integer
              byDefault:
                description: ByDefault is true if the Service specified no type, and
                  so got the project's default at that time.
                type: boolean
              closedNodePorts:
                description: ClosedNodePorts are the Service's node ports. Joined
                  machines close them to their neighbours.
                items:
                  description: Port is a declared port of a load balancer.
                  properties:
                    port:
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      description: Protocol defines network protocols supported for
                        things like container ports.
                      enum:
                      - TCP
                      - UDP
                      type: string
                  required:
                  - port
                  - protocol
                  type: object
                type: array
              cluster:
                description: Cluster names a Cluster in the same project.
                type: string
              clusterID:
                type: string
              healthCheckPort:
                description: HealthCheckPort is set for externalTrafficPolicy Local.
                  On this port, each node reports whether it has a ready pod.
                format: int32
                maximum: 65535
                minimum: 0
                type: integer
              pool:
                type: string
              ports:
                items:
                  description: Port is a declared port of a load balancer.
                  properties:
                    port:
                      format: int32
                      maximum: 65535
                      minimum: 1
                      type: integer
                    protocol:
                      description: Protocol defines network protocols supported for
                        things like container ports.
                      enum:
                      - TCP
                      - UDP
                      type: string
                  required:
                  - port
                  - protocol
                  type: object
                type: array
              service:
                description: Service is NAMESPACE/NAME in that cluster.
                type: string
              serviceUID:
                description: |-
                  UID is a type that holds unique ID values, including UUIDs.  Because we
                  don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                  intent and helps make sure that UIDs and names do not get conflated.
                type: string
              sourceRanges:
                description: SourceRanges are the source ranges that the Service requests.
                  An empty list admits every source.
                items:
                  type: string
                type: array
              type:
                description: Exposure says which clients can reach a load balancer.
                enum:
                - External
                - Internal
                type: string
              virtualAddress:
                description: VirtualAddress is the address of the virtual service,
                  between the edge and the router. Nothing can connect to it directly.
                format: ipv4
                type: string
            required:
            - cluster
            - clusterID
            - service
            - serviceUID
            type: object
          status:
            default:
              observedGeneration: -1
            description: LoadBalancerStatus says whether a load balancer is open,
              or why not.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              live:
                description: Live changes too often to be stored. wetdock lb list
                  and firewall list fill it in.
                properties:
                  access:
                    description: Access is what the firewall admits, for each port.
                    items:
                      description: Access is the effective firewall of one port.
                      properties:
                        port:
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        protocol:
                          description: Protocol defines network protocols supported
                            for things like container ports.
                          enum:
                          - TCP
                          - UDP
                          type: string
                        rules:
                          description: Rules names the firewall rules that apply.
                          items:
                            type: string
                          type: array
                        sources:
                          description: Sources are networks and FIRST-LAST ranges.
                            With none, the port is closed.
                          items:
                            type: string
                          type: array
                      required:
                      - port
                      - protocol
                      - sources
                      type: object
                    type: array
                  backends:
                    description: Backends are the nodes that get new connections.
                    items:
                      type: string
                    type: array
                  endpoints:
                    description: Endpoints is how many ready pods the Service has.
                      It is absent while the cluster is unreachable.
                    format: int32
                    type: integer
                  nodes:
                    description: Nodes is the number of nodes in the cluster.
                    format: int32
                    type: integer
                  traffic:
                    description: Traffic counts from when the load balancer got its
                      address, or its router started.
                    properties:
                      bytesIn:
                        format: int64
                        type: integer
                      bytesOut:
                        format: int64
                        type: integer
                      connections:
                        format: int64
                        type: integer
                      packetsIn:
                        format: int64
                        type: integer
                      packetsOut:
                        format: int64
                        type: integer
                    required:
                    - bytesIn
                    - bytesOut
                    - connections
                    - packetsIn
                    - packetsOut
                    type: object
                  via:
                    description: Via lists the network interfaces through which an
                      internal load balancer may be reached.
                    items:
                      type: string
                    type: array
                required:
                - access
                - backends
                - nodes
                - traffic
                type: object
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: machines.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: Machine
    listKind: MachineList
    plural: machines
    singular: machine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="TunnelConnected")].status
      name: Tunnel
      type: string
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Machine is what backs a node. The service creates it; deleting it drains and removes the node.
          A local one that holds volumes first waits for the Cluster's annotation wetdock.io/give-up-volumes.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: MachineSpec is fixed when the machine is created.
            properties:
              address:
                description: Address is the machine's wetdock address, its Node's
                  InternalIP.
                format: ipv4
                type: string
              architecture:
                description: Architecture is the machine's CPU architecture.
                enum:
                - amd64
                - arm64
                type: string
              cluster:
                description: Cluster names a Cluster in the same project.
                maxLength: 40
                type: string
              clusterID:
                description: ClusterID is that Cluster's id, so that a re-created
                  name inherits nothing.
                pattern: ^[a-z2-7]{10}$
                type: string
              id:
                description: ID is random, and is the name in the machine's certificate.
                pattern: ^[a-z2-7]{10}$
                type: string
              nodeName:
                description: NodeName is the Node's name.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              podRange:
                description: PodRange holds the addresses of this machine's pods.
                format: cidr
                type: string
              type:
                description: MachineType says where a machine runs.
                enum:
                - Local
                - Joined
                type: string
            required:
            - address
            - architecture
            - cluster
            - clusterID
            - id
            - nodeName
            - podRange
            - type
            type: object
            x-kubernetes-validations:
            - message: cannot change; remove the machine and add another
              rule: self == oldSelf
          status:
            default:
              observedGeneration: -1
            description: MachineStatus is what the service knows of a machine.
            properties:
              admittedAt:
                description: AdmittedAt is when the machine got its identity.
                format: date-time
                type: string
              agent:
                description: Agent is what the machine last reported about itself.
                properties:
                  endpoints:
                    description: Endpoints are the machine's real addresses.
                    items:
                      type: string
                    type: array
                  failingProgram:
                    description: FailingProgram names that program.
                    type: string
                  generation:
                    description: Generation is that of the Cluster's spec that the
                      agent has applied.
                    format: int64
                    type: integer
                  imageErrors:
                    additionalProperties:
                      type: string
                    description: ImageErrors says, by digest, why an archive is not
                      imported.
                    type: object
                  imageRetries:
                    description: ImageRetries lists those among ImageErrors for which
                      the archive is not to blame, as when its download broke off.
                    items:
                      type: string
                    type: array
                  imageSerial:
                    description: ImageSerial is that of the latest load that Images
                      and ImageErrors account for.
                    format: int64
                    type: integer
                  images:
                    description: Images holds the digests of the loaded archives that
                      the machine has imported.
                    items:
                      type: string
                    type: array
                  paths:
                    additionalProperties:
                      type: string
                    description: 'Paths says, by node name, how packets reach each
                      other machine: route, vxlan or relay.'
                    type: object
                  problem:
                    description: Problem is what is failing on the machine, in the
                      failing program's own words.
                    type: string
                  rotation:
                    description: Rotation is the latest since which the machine's
                      pods have got new tokens.
                    format: int64
                    type: integer
                  trust:
                    description: Trust is a digest of the cluster's CAs as the machine
                      has them, with certificates from the first.
                    type: string
                  version:
                    description: Version is the agent's wetdock version.
                    type: string
                  volumes:
                    description: Volumes names the volumes' directories on the machine.
                    items:
                      type: string
                    type: array
                type: object
              attempts:
                description: Attempts is present while a local machine that was not
                  admitted in time has been replaced or given up.
                properties:
                  cause:
                    description: Cause is what was wrong then.
                    type: string
                  failed:
                    format: int32
                    type: integer
                  since:
                    description: Since is when the last one ended, and the next began.
                    format: date-time
                    type: string
                required:
                - failed
                - since
                type: object
              clusterGeneration:
                description: ClusterGeneration is that of the Cluster's spec that
                  the conditions were checked with.
                format: int64
                type: integer
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drainStarted:
                description: DrainStarted is when the Node of a machine that is being
                  removed was cordoned.
                format: date-time
                type: string
              failingProgram:
                description: FailingProgram names the program on the machine that
                  keeps crashing, if there is one.
                type: string
              identity:
                description: Identity is that of the certificate which the machine
                  last used.
                properties:
                  expiresAt:
                    format: date-time
                    type: string
                  issuedAt:
                    format: date-time
                    type: string
                required:
                - expiresAt
                - issuedAt
                type: object
              observedGeneration:
                format: int64
                type: integer
              reenrolling:
                description: Reenrolling is true while a local machine has lost its
                  identity file, and may trade a new token for another.
                type: boolean
              rotation:
                description: Rotation is the latest rotation of the cluster's keys
                  for which the machine is to restart its kubelet.
                format: int64
                type: integer
              tunnel:
                description: Tunnel is present while the tunnel is up.
                properties:
                  connectedSince:
                    format: date-time
                    type: string
                  measuredAt:
                    description: MeasuredAt is when that was.
                    format: date-time
                    type: string
                  roundTrip:
                    description: RoundTrip is measured on the tunnel, and written
                      again only when it has changed much.
                    type: string
                required:
                - connectedSince
                - measuredAt
                - roundTrip
                type: object
              upgrade:
                description: MachineUpgrade is present while a machine is being upgraded
                  to its cluster's version.
                properties:
                  blockedByBudget:
                    description: BlockedByBudget is true while a PodDisruptionBudget
                      refuses an eviction.
                    type: boolean
                  deadline:
                    description: Deadline is when the rollout halts if the machine
                      is still waiting.
                    format: date-time
                    type: string
                  message:
                    description: Message says what the machine's upgrade is waiting
                      for.
                    type: string
                  since:
                    format: date-time
                    type: string
                  wasCordoned:
                    description: WasCordoned is true if the node was already cordoned
                      before the upgrade, and so stays cordoned afterwards.
                    type: boolean
                required:
                - since
                type: object
              version:
                description: Version is the Kubernetes version that the machine is
                  to run.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be CLUSTER.NODE
          rule: self.metadata.name == self.spec.cluster + '.' + self.spec.nodeName
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: nodepools.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.nodes
      name: Wanted
      type: integer
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Scaled")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          NodePool is a group of like machines of one cluster, which the service creates and deletes.
          The service writes the built-in pool from its Cluster, and undoes any other change to it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodePoolSpec is what a pool should hold.
            properties:
              cluster:
                description: Cluster names a Cluster in the same project.
                type: string
              clusterID:
                description: ClusterID is that Cluster's id, so that a re-created
                  name inherits nothing.
                type: string
              nodes:
                description: Nodes is the number of machines.
                format: int32
                minimum: 0
                type: integer
            required:
            - cluster
            - clusterID
            - nodes
            type: object
          status:
            description: NodePoolStatus is what a pool holds.
            properties:
              clusterGeneration:
                description: ClusterGeneration is that of the Cluster's spec that
                  the conditions were checked with.
                format: int64
                type: integer
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodes:
                description: Nodes counts its machines, including those that are being
                  removed.
                format: int32
                type: integer
              observedGeneration:
                format: int64
                type: integer
            required:
            - nodes
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: projects.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: Project
    listKind: ProjectList
    plural: projects
    singular: project
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Project is a tenant: the namespace of the same name, and its quota. Its users are the subjects of that
          namespace's RoleBindings. Its deletion waits until it has no clusters and no volumes on the service's host.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ProjectSpec is what the operator grants.
            properties:
              hostPorts:
                description: |-
                  HostPorts are the ports of the service's host that local machines may use as a registry or proxy.
                  The project named default may use any port.
                items:
                  format: int32
                  maximum: 65535
                  minimum: 1
                  type: integer
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              quota:
                description: |-
                  Quota limits what a project may have. Lowering it deletes nothing, but prevents further growth.
                  The service fills in the defaults once, when it first sees a project other than default. Remove a field to lift its limit.
                properties:
                  backupSpace:
                    anyOf:
                    - type: integer
                    - type: string
                    description: BackupSpace is the maximum total size of the project's
                      backups. A new project gets 20Gi.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  clusters:
                    description: Clusters is the maximum number of clusters, including
                      stopped ones. A new project gets 5.
                    format: int32
                    minimum: 0
                    type: integer
                  etcdSize:
                    anyOf:
                    - type: integer
                    - type: string
                    description: EtcdSize is the largest spec.etcd.quota that each
                      of its clusters may have. A new project gets 2Gi.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  externalAddresses:
                    description: ExternalAddresses is the maximum number of addresses
                      from all external pools. The default is no limit.
                    format: int32
                    minimum: 0
                    type: integer
                  imageSpace:
                    anyOf:
                    - type: integer
                    - type: string
                    description: ImageSpace is the maximum total size of the image
                      archives that are loaded into the project's clusters. A new
                      project gets 10Gi.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  localNodes:
                    description: |-
                      LocalNodes is the maximum number of local machines in all the project's clusters. If it is unset, only the operator can add any:
                      whoever may run a pod on a local machine can become root on the service's host.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: ProjectStatus says whether the project is set up as its spec
              says.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be 1 to 63 lower-case letters, digits and dashes,
            and start and end with a letter or digit
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
        - message: names that start with kube- or wetdock- are the service's own;
            choose another
          rule: '!self.metadata.name.startsWith(''kube-'') && !self.metadata.name.startsWith(''wetdock-'')'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: removals.wetdock.io
spec:
  group: wetdock.io
  names:
    categories:
    - wetdock
    kind: Removal
    listKind: RemovalList
    plural: removals
    singular: removal
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.project
      name: Project
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.started
      name: Started
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Removal instructs a joined machine to clean itself up, because its cluster was deleted. It outlives the cluster,
          and is deleted once the machine has cleaned up. Its name is the machine's ID.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: RemovalSpec identifies the machine and its former cluster.
            properties:
              cluster:
                type: string
              clusterID:
                pattern: ^[a-z2-7]{10}$
                type: string
              eraseVolumes:
                description: EraseVolumes names the only volumes that the machine
                  may erase.
                items:
                  type: string
                type: array
              nodeName:
                type: string
              project:
                type: string
            required:
            - cluster
            - clusterID
            - nodeName
            - project
            type: object
            x-kubernetes-validations:
            - message: cannot change
              rule: self == oldSelf
          status:
            description: RemovalStatus is the progress of the cleanup.
            properties:
              started:
                description: Started is true once the machine has begun to clean up.
                  It will then finish even if it reboots.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: volumes.wetdock.io
spec:
  group: wetdock.io
  names:
    kind: Volume
    listKind: VolumeList
    plural: volumes
    singular: volume
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.claim
      name: Claim
      type: string
    - jsonPath: .status.reclaimPolicy
      name: Reclaim policy
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Volume is the data of one PersistentVolume: a directory on a machine. The service creates the object, which outlives
          its machine and its cluster for as long as the data does. Deleting it erases the data.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: VolumeSpec says where the data is. The cluster and the node
              are empty if they cannot be determined from the disk.
            properties:
              cluster:
                type: string
              clusterID:
                type: string
              machineID:
                pattern: ^[a-z2-7]{10}$
                type: string
              machineType:
                description: MachineType says where a machine runs.
                enum:
                - Local
                - Joined
                type: string
              nodeName:
                type: string
              persistentVolume:
                description: PersistentVolume is the volume's name in the cluster,
                  and that of its directory.
                pattern: ^pvc-[0-9a-f-]{36}$
                type: string
            required:
            - machineID
            - machineType
            - persistentVolume
            type: object
            x-kubernetes-validations:
            - message: cannot change
              rule: self == oldSelf
          status:
            description: VolumeStatus is the volume's last known state in its cluster.
            properties:
              claim:
                description: Claim is the volume's last claim, as NAMESPACE/NAME.
                type: string
              path:
                description: Path is the directory, on the service's host for a local
                  machine and on the machine for a joined one.
                type: string
              phase:
                description: VolumePhase says what uses a volume.
                enum:
                - Bound
                - Released
                - Orphaned
                - Kept
                - Missing
                type: string
              reclaimPolicy:
                description: ReclaimPolicy is empty if it is not known.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
# Code generated by make generate from api/v1/crds. DO NOT EDIT.
