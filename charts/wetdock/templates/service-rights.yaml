# The service's rights for projects and people are in files/policy.yaml, with the policy that says where it may write.
apiVersion: v1
kind: ServiceAccount
metadata: {name: wetdock-service, namespace: wetdock-system, labels: {{ template "labels" }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wetdock-service, labels: {{ template "labels" }}}
rules:
- {apiGroups: [wetdock.io], resources: ["*"], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes, persistentvolumes], verbs: [get, list]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, create, patch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [wetdock-plane-keeper], verbs: [bind]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: wetdock-service, labels: {{ template "labels" }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wetdock-service}
subjects: [{kind: ServiceAccount, name: wetdock-service, namespace: wetdock-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wetdock-service, namespace: wetdock-system, labels: {{ template "labels" }}}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
- {apiGroups: [""], resources: [services, persistentvolumeclaims, events, pods/log], verbs: [get, list]}
- {apiGroups: [""], resources: [pods], verbs: [patch]} # A change makes the kubelet deliver the store's Secret at once.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wetdock-service, namespace: wetdock-system, labels: {{ template "labels" }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wetdock-service}
subjects: [{kind: ServiceAccount, name: wetdock-service, namespace: wetdock-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wetdock-service, namespace: wetdock-edge, labels: {{ template "labels" }}}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [list, create, update, delete]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wetdock-service, namespace: wetdock-edge, labels: {{ template "labels" }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wetdock-service}
subjects: [{kind: ServiceAccount, name: wetdock-service, namespace: wetdock-system}]
