# A mirror, a private registry and one without TLS. Put in your own hosts and password.
apiVersion: wetdock.io/v1
kind: Cluster
metadata:
  name: registries
spec:
  nodes: 1
  registries:
    - host: docker.io
      mirrors: [https://mirror.example]
    - host: registry.example:5000
      credentialsSecret: registry-login
    - host: lab.example:5000
      plainHTTP: true
---
apiVersion: v1
kind: Secret
metadata:
  name: registry-login
stringData:
  username: builder
  password: change-me
