apiVersion: v1
kind: ServiceAccount
metadata: {name: wetdock-edge, namespace: wetdock-edge, labels: {{ template "labels" }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: wetdock-edge, namespace: wetdock-edge, labels: {{ template "labels" }}}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch, create, update, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wetdock-edge, namespace: wetdock-edge, labels: {{ template "labels" }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wetdock-edge}
subjects: [{kind: ServiceAccount, name: wetdock-edge, namespace: wetdock-edge}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: wetdock-edge, namespace: wetdock-edge, labels: {{ template "labels" }}}
spec:
  selector: {matchLabels: {{ template "pods" "edge" }}}
  template:
    metadata: {labels: {{ template "pods" "edge" }}}
    spec:
      serviceAccountName: wetdock-edge
      {{- template "pull secret" . }}
      enableServiceLinks: false
      hostNetwork: true
      {{- with .Values.edge.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- else }}
      nodeSelector: {kubernetes.io/os: linux}
      {{- end }}
      containers:
      - name: edge
        image: {{ or .Values.edgeImage (print "wetdock.local/wetdock-edge:" .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.imagePullPolicy }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext: {privileged: true}
        args: [internal, pod, edge]
        {{- template "env" }}
        - {name: WETDOCK_HOME, value: /var/lib/wetdock/home}
        ports:
        - {name: health, containerPort: 7446}
        {{- template "probes" }}
        resources:
          requests: {cpu: 50m, memory: 64Mi}
          limits: {memory: {{ quote .Values.edge.memoryLimit }}}
        volumeMounts:
        - {name: scratch, mountPath: /var/lib/wetdock}
        - {name: record, mountPath: /run/wetdock-edge}
      volumes:
      - {name: scratch, emptyDir: {medium: Memory}}
      # What the edge has changed on the node, so that its successor can put it back.
      - {name: record, hostPath: {path: /run/wetdock-edge, type: DirectoryOrCreate}}
