---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
