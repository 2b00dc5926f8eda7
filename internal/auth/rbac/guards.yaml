apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-deletion-protection}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [DELETE], resources: [clusters]}
  validations:
  - expression: "!oldObject.?spec.?deletionProtection.orValue(false)"
    reason: Forbidden
    message: the cluster is protected from deletion; first set spec.deletionProtection to false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-deletion-protection}
spec: {policyName: wetdock-deletion-protection, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-records}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], operations: [DELETE], resources: [secrets, namespaces]}
    - {apiGroups: [apiextensions.k8s.io], apiVersions: ["*"], operations: [DELETE], resources: [customresourcedefinitions]}
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [DELETE], resources: [projects]}
{{- if .Hosted}}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: wetdock-system}
{{- end}}
  validations:
  - expression: "request.resource.resource != 'projects' || oldObject.metadata.name != 'default'"
    reason: Forbidden
    message: every service has the project default; it cannot be deleted
  - expression: >-
      request.resource.resource != 'secrets' || oldObject.?type.orValue('') != 'wetdock.io/keys' || oldObject.metadata.namespace != 'wetdock-system' ||
      request.userInfo.username in {{.Service}}
    reason: Forbidden
    message: a cluster's data cannot be read without these keys; they go when the cluster is deleted
{{- if .Hosted}}
  - expression: "request.resource.resource != 'secrets' || oldObject.metadata.name != 'wetdock-identity'"
    reason: Forbidden
    message: every machine knows the service by these keys; they go with wetdock uninstall
{{- end}}
  - expression: "request.resource.resource != 'namespaces' || oldObject.metadata.name != 'wetdock-system'"
    reason: Forbidden
    message: it holds the keys of every cluster; to delete them all, run wetdock {{if .Hosted}}uninstall{{else}}down --purge{{end}}
  - expression: "request.resource.resource != 'customresourcedefinitions' || oldObject.spec.group != 'wetdock.io'"
    reason: Forbidden
    message: it holds the service's records; to delete them all, run wetdock {{if .Hosted}}uninstall{{else}}down --purge{{end}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-records}
spec: {policyName: wetdock-records, validationActions: [Deny]}
---
# A namespace that is being deleted loses its backups and firewall rules at once, and takes no last backup of its clusters.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-project-deletion}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], operations: [DELETE], resources: [namespaces]}
    objectSelector:
      matchExpressions: [{key: wetdock.io/project, operator: Exists}]
  validations:
  # Kubernetes ends a deletion that has begun with another DELETE.
  - expression: >-
      has(oldObject.metadata.deletionTimestamp) || request.userInfo.username in {{.Service}}
    reason: Forbidden
    messageExpression: "'it holds the clusters and backups of a project; delete that with wetdock project delete ' + oldObject.metadata.name"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-project-deletion}
spec: {policyName: wetdock-project-deletion, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-volumes}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [DELETE], resources: [volumes]}
  matchConditions:
  - name: erases-data
    expression: >-
      'wetdock.io/cleanup' in oldObject.metadata.?finalizers.orValue([]) && !(request.userInfo.username in {{.Service}})
  validations:
  - expression: "oldObject.?status.?phase.orValue('') != 'Bound'"
    reason: Forbidden
    message: the volume is in use; first delete its claim in the cluster
  - expression: "!('system:serviceaccounts:kube-system' in request.userInfo.groups)"
    reason: Forbidden
    message: a volume does not go with its namespace; delete it with wetdock volume delete
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-volumes}
spec: {policyName: wetdock-volumes, validationActions: [Deny]}
