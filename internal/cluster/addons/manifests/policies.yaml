apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wetdock:network-policies
rules:
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wetdock:network-policies
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "wetdock:network-policies"}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-proxy"}
