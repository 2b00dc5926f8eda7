apiVersion: v1
kind: Namespace
metadata:
  name: wetdock-system
  labels: {app.kubernetes.io/name: wetdock, wetdock.io/installed: "true", pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: wetdock-edge
  labels: {app.kubernetes.io/name: wetdock, wetdock.io/installed: "true", pod-security.kubernetes.io/enforce: privileged}
