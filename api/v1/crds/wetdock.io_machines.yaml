---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
