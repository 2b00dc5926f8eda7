---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
