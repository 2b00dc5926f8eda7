---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
