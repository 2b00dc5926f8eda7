{{- /* The Job fails while clusters exist or the only key of a bucket's backups is here, and Helm then deletes nothing. Its rights exist only while it runs. */}}
{{- define "hook" }}
  name: wetdock-uninstall
  labels: {app.kubernetes.io/name: wetdock}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: {{ quote . }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-failed
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: wetdock-system
  {{- template "hook" 0 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- template "hook" 0 }}
rules:
- {apiGroups: [wetdock.io], resources: ["*"], verbs: [get, list, patch, delete]}
# This right marks the operator, who alone may take the finalizer off a backup.
- {apiGroups: [wetdock.io], resources: [projects], verbs: [update]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [wetdock-service], verbs: [get]}
- {apiGroups: [apps], resources: [deployments, daemonsets], verbs: [get, list, delete]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [list]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings, rolebindings], verbs: [get, list, delete]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, list, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- template "hook" 1 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wetdock-uninstall}
subjects: [{kind: ServiceAccount, name: wetdock-uninstall, namespace: wetdock-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: wetdock-system
  {{- template "hook" 0 }}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [backups], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: wetdock-system
  {{- template "hook" 1 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wetdock-uninstall}
subjects: [{kind: ServiceAccount, name: wetdock-uninstall, namespace: wetdock-system}]
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: wetdock-system
  {{- template "hook" 2 }}
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 280 # Less than Helm waits, so that it cleans up.
  template:
    metadata: {labels: {{ template "pods" "uninstall" }}}
    spec:
      serviceAccountName: wetdock-uninstall
      restartPolicy: Never
      {{- template "restricted pod" . }}
      containers:
      - name: uninstall
        {{- template "restricted container" . }}
        args: [uninstall, --helm-hook, --yes, --timeout=4m]
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 256Mi}
