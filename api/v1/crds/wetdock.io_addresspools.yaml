---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
