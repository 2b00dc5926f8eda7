apiVersion: wetdock.io/v1
kind: Cluster
metadata:
  name: by-kubectl
  namespace: default # the project
spec:
  nodes: 0 # Raise it for local nodes.
