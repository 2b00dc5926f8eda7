# UNTESTED: this example has never been run.
#
# wetdock kubeconfig >management.yaml
# KUBECONFIG=management.yaml pulumi up
# wetdock cluster kubeconfig by-pulumi >cluster.yaml
# KUBECONFIG=management.yaml pulumi destroy
name: wetdock-cluster
runtime: yaml
description: A wetdock cluster
resources:
  cluster:
    type: kubernetes:yaml/v2:ConfigGroup
    properties:
      objs:
        - apiVersion: wetdock.io/v1
          kind: Cluster
          metadata:
            name: by-pulumi
            namespace: default
            annotations:
              pulumi.com/waitFor: condition=Ready
          spec:
            nodes: 1
