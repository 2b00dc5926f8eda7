apiVersion: v1
kind: ServiceAccount
metadata: {name: wetdock-frontdoor, namespace: wetdock-system, labels: {{ template "labels" }}}
---
# Control planes are in namespaces that come and go, and one watch follows them all.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: wetdock-frontdoor, labels: {{ template "labels" }}}
rules:
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
# While no service leads, the front doors set Ready to Unknown. The policy wetdock-frontdoor lets them write nothing else.
- {apiGroups: [wetdock.io], resources: [clusters, machines, loadbalancers], verbs: [get, list]}
- {apiGroups: [wetdock.io], resources: [clusters/status, machines/status, loadbalancers/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: wetdock-frontdoor, labels: {{ template "labels" }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wetdock-frontdoor}
subjects: [{kind: ServiceAccount, name: wetdock-frontdoor, namespace: wetdock-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wetdock-frontdoor, namespace: wetdock-system, labels: {{ template "labels" }}}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [wetdock-service], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wetdock-frontdoor, namespace: wetdock-system, labels: {{ template "labels" }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wetdock-frontdoor}
subjects: [{kind: ServiceAccount, name: wetdock-frontdoor, namespace: wetdock-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: wetdock-frontdoor, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  replicas: {{ .Values.frontDoor.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector: {matchLabels: {{ template "pods" "frontdoor" }}}
  template:
    metadata: {labels: {{ template "pods" "frontdoor" }}}
    spec:
      serviceAccountName: wetdock-frontdoor
      {{- template "restricted pod" . }}
      {{- template "spread" "frontdoor" }}
      containers:
      - name: frontdoor
        {{- template "restricted container" . }}
        args: [internal, pod, frontdoor]
        {{- template "env" }}
        ports:
        - {name: frontdoor, containerPort: 7443}
        - {name: health, containerPort: 7446}
        {{- template "probes" }}
        resources:
          requests: {cpu: 50m, memory: 48Mi}
          limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: wetdock-frontdoor
  namespace: wetdock-system
  labels: {{ template "labels" }}
  {{- with .Values.frontDoor.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.frontDoor.serviceType }}
  {{- if ne .Values.frontDoor.serviceType "ClusterIP" }}
  externalTrafficPolicy: Local # Allowed sources and the audit log need the client's own address.
  {{- end }}
  selector: {{ template "pods" "frontdoor" }}
  ports:
  - name: frontdoor
    port: {{ .Values.frontDoor.port }}
    targetPort: 7443
    {{- with .Values.frontDoor.nodePort }}
    nodePort: {{ . }}
    {{- end }}
---
{{ template "budget" "frontdoor" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: wetdock-frontdoor, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  podSelector: {matchLabels: {{ template "pods" "frontdoor" }}}
  policyTypes: [Ingress]
  ingress:
  - {ports: [{port: 7443}, {port: 7446}]}
