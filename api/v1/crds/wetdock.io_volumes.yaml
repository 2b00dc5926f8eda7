---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
