apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: kubernetes
  namespace: default
  labels:
    kubernetes.io/service-name: kubernetes
addressType: IPv4
endpoints:
  - addresses: ["{{.API.Addr}}"]
    conditions: {ready: true}
ports:
  - {name: https, port: {{.API.Port}}, protocol: TCP}
---
apiVersion: v1
kind: Endpoints
metadata:
  name: kubernetes
  namespace: default
  labels:
    endpointslice.kubernetes.io/skip-mirror: "true"
subsets:
  - addresses: [{ip: "{{.API.Addr}}"}]
    ports: [{name: https, port: {{.API.Port}}, protocol: TCP}]
