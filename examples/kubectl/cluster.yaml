apiVersion: wetdock.io/v1
kind: Cluster
metadata:
  name: by-kubectl
spec:
  nodes: 0 # Raise it for local nodes.
