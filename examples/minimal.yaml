# What plain "wetdock up" makes. Use it with: sudo wetdock up -f minimal.yaml
apiVersion: wetdock.io/v1
kind: Cluster
metadata:
  name: dev
spec:
  nodes: 2
