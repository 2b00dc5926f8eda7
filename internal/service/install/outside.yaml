# While a service outside the host cluster is gone, the edges set Ready to Unknown. The policy wetdock-frontdoor lets them write nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wetdock-edge-watchdog}
rules:
- {apiGroups: [wetdock.io], resources: [clusters, machines, loadbalancers], verbs: [get, list]}
- {apiGroups: [wetdock.io], resources: [clusters/status, machines/status, loadbalancers/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: wetdock-edge-watchdog}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wetdock-edge-watchdog}
subjects: [{kind: ServiceAccount, name: wetdock-edge, namespace: wetdock-edge}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wetdock-edge-watchdog, namespace: wetdock-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [wetdock-service], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wetdock-edge-watchdog, namespace: wetdock-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wetdock-edge-watchdog}
subjects: [{kind: ServiceAccount, name: wetdock-edge, namespace: wetdock-edge}]
