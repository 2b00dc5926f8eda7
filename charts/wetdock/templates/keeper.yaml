# The service binds this to itself in each control plane's namespace, and nowhere else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wetdock-plane-keeper, labels: {{ template "labels" }}}
rules:
- {apiGroups: [""], resources: [secrets, services, persistentvolumeclaims, pods], verbs: [get, list, create, update, patch, delete]}
- {apiGroups: [""], resources: [events, resourcequotas], verbs: [list]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, create, update, patch, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, create, update, patch, delete]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, create, update, patch, delete]}
