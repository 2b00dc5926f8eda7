---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
