{{/* wetdock install renders this folder too, though not helm/. Of Helm's functions it has only toJson and quote. */}}

{{/* What has this label is kept from deletion by guard.yaml, and found by wetdock uninstall. */}}
{{- define "labels" }}{app.kubernetes.io/name: wetdock, wetdock.io/installed: "true"}{{ end }}

{{- define "image" }}{{ or .Values.image (print "wetdock.local/wetdock:" .Chart.AppVersion) | quote }}{{ end }}

{{- define "pull secret" }}
{{- with .Values.imagePullSecret }}
      imagePullSecrets: [{name: {{ quote . }}}]
{{- end }}
{{- end }}

{{- define "restricted pod" }}
{{- template "pull secret" . }}
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      tolerations: # The default is to stay five minutes on a node that is gone.
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
{{- end }}

{{- define "restricted container" }}
        image: {{ template "image" . }}
        imagePullPolicy: {{ .Values.imagePullPolicy }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- define "env" }}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
{{- end }}

{{/* A busy node must not cost a restart, so liveness is patient. */}}
{{- define "probes" }}
        startupProbe: {httpGet: {path: /healthz, port: 7446}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
        livenessProbe: {httpGet: {path: /healthz, port: 7446}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
        readinessProbe: {httpGet: {path: /readyz, port: 7446}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 3}
{{- end }}

{{/* The rest take a component's name. */}}
{{- define "pods" }}{app.kubernetes.io/name: wetdock, app.kubernetes.io/component: {{ . }}}{{ end }}

{{- define "spread" }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {{ template "pods" . }}}
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector: {matchLabels: {{ template "pods" . }}}
{{- end }}

{{- define "budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: wetdock-{{ . }}, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ template "pods" . }}}
{{- end }}
