---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
