---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
