{{- if has .Release.Namespace (list "wetdock-system" "wetdock-edge") }}
{{- fail "the chart makes and deletes this namespace, so Helm's own record must be elsewhere; use --namespace kube-system" }}
{{- end }}
{{- if and .Values.image (not .Values.edgeImage) }}
{{- fail "image is set and edgeImage is not; set both" }}
{{- end }}
{{- /* The CRDs are not in crds/, where helm upgrade would leave them as they were. */}}
{{ .Files.Get "files/definitions.yaml" }}
{{ .Files.Get "files/policy.yaml" }}
