# A cluster with its own ranges, Kubernetes settings, limits and DNS rules.
apiVersion: wetdock.io/v1
kind: Cluster
metadata:
  name: configured
spec:
  version: "1.34"
  nodes: 2
  network:
    podRange: 10.120.0.0/16
    serviceRange: 10.121.0.0/20
  featureGates:
    ImageVolume: true
  admissionPlugins:
    enable: [DenyServiceExternalIPs]
  nodeLabels:
    example.com/tier: test
  nodeTaints:
    - key: example.com/shared
      effect: PreferNoSchedule
  localMachines:
    cpu: "2"
    memory: 2Gi
    mounts:
      # A pod reaches this through a hostPath volume for /mnt/share.
      - source: /usr/share
        target: /mnt/share
        readOnly: true
  addons:
    metricsServer:
      enabled: false
    dns:
      extraConfig: |
        rewrite name shop.example web.shop.svc.cluster.local
