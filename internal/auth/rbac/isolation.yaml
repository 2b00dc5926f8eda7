apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-walls}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [clusters, clusters/scale, firewallrules, backups]}
    - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [secrets]}
  matchConditions:
  - name: neither-operator-nor-controller
    expression: >-
      {{if .Hosted}}request.userInfo.username == 'wetdock:person' || {{end -}}
      !request.userInfo.groups.exists(g, g in ['system:masters', 'system:serviceaccounts:kube-system']) &&
      !authorizer.group('wetdock.io').resource('projects').check('update').allowed()
  variables:
  - {name: isCluster, expression: "request.kind.kind == 'Cluster'"}
  - {name: isSecret, expression: "request.kind.kind == 'Secret'"}
  - {name: next, expression: "object == null ? oldObject : object"}
  - {name: last, expression: "oldObject == null ? dyn({}) : oldObject"}
  - name: isAdmin
    expression: >-
      {{if .Hosted}}request.userInfo.username == 'wetdock:person' ? 'wetdock:role:admin' in request.userInfo.groups : {{end -}}
      authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()
  - name: labels
    expression: "variables.next.metadata.?labels.orValue({})"
  - name: oldLabels
    expression: "variables.last.?metadata.?labels.orValue({})"
  - name: secrets
    expression: >-
      variables.next.?spec.?registries.orValue([]).map(r, r.?credentialsSecret.orValue('')) + [variables.next.?spec.?proxy.?credentialsSecret.orValue('')]
  - name: oldSecrets
    expression: >-
      variables.last.?spec.?registries.orValue([]).map(r, r.?credentialsSecret.orValue('')) + [variables.last.?spec.?proxy.?credentialsSecret.orValue(''), dyn('')]
  validations:
  - expression: >-
      request.kind.kind == 'Scale' ||
      variables.next.metadata.?finalizers.orValue([]) == variables.last.?metadata.?finalizers.orValue([]) &&
      (request.kind.kind == 'FirewallRule' ||
      variables.next.metadata.?ownerReferences.orValue([]) == variables.last.?metadata.?ownerReferences.orValue([]))
    reason: Forbidden
    message: only the operator may change metadata.finalizers or ownerReferences; leave them as they are
  - expression: >-
      variables.labels.all(k, !k.startsWith('wetdock.io/') || k in variables.oldLabels && variables.oldLabels[k] == variables.labels[k]) &&
      variables.oldLabels.all(k, !k.startsWith('wetdock.io/') || k in variables.labels)
    reason: Forbidden
    message: labels that start with wetdock.io/ are the service's own; leave them as they are
  - expression: "request.kind.kind != 'Backup' || !variables.next.?spec.?importID.hasValue()"
    reason: Forbidden
    message: "spec.importID: only the operator may take a file of the store for a project's backup, with wetdock backup import"
  - expression: "!variables.isSecret || !variables.next.metadata.name.endsWith('-kubeconfig')"
    reason: Forbidden
    message: Secrets whose names end in -kubeconfig are the service's own
  - expression: "!variables.isSecret || variables.next.metadata.name.startsWith('pull-') || variables.isAdmin"
    reason: Forbidden
    message: a member may write only Secrets whose names start with pull-; rename it, or ask one of the project's admins
  - expression: >-
      !variables.isSecret || variables.next.?type.orValue('Opaque') in ['Opaque', 'kubernetes.io/basic-auth', 'kubernetes.io/dockerconfigjson']
    reason: Forbidden
    message: a project's Secrets hold credentials for registries; use the type Opaque, kubernetes.io/basic-auth or kubernetes.io/dockerconfigjson
  - expression: >-
      !variables.isSecret || object == null || size(object.?data.orValue({})) <= 4 && object.?data.orValue({}).all(k, size(object.data[k]) <= 43692)
    reason: Forbidden
    message: a project's Secret has at most 4 keys, of 32 KiB each
  - expression: >-
      !variables.isCluster ||
      variables.secrets.all(s, s in variables.oldSecrets || s.startsWith('pull-') && !s.endsWith('-kubeconfig')) || variables.isAdmin
    reason: Forbidden
    message: "credentialsSecret: nodes get that Secret, so a member may name only one whose name starts with pull-; rename it, or ask one of the project's admins"
  - expression: >-
      !variables.isCluster || variables.next.?spec.?localMachines.?mounts.orValue([]).all(m, m in variables.last.?spec.?localMachines.?mounts.orValue([]))
    reason: Forbidden
    message: "spec.localMachines.mounts: these are the files of the service's host, so only the operator may add or change one"
  - expression: >-
      !variables.isCluster || request.namespace != 'default' ||
      variables.next.?spec.?registries.orValue([]) == variables.last.?spec.?registries.orValue([]) &&
      variables.next.?spec.?proxy.?url.orValue('') == variables.last.?spec.?proxy.?url.orValue('')
    reason: Forbidden
    message: in the project default, spec.registries and spec.proxy open ports of the service's host, so only the operator may change them; use another project
  - expression: >-
      'quota.wetdock.io/local-nodes' in namespaceObject.metadata.?annotations.orValue({}) ||
      variables.next.?spec.?nodes.orValue(0) <= variables.last.?spec.?nodes.orValue(0) &&
      (request.kind.kind != 'Scale' || variables.next.?spec.?replicas.orValue(0) <= variables.last.?spec.?replicas.orValue(0))
    reason: Forbidden
{{- if .Hosted}}
    message: "spec.nodes: a service that runs on Kubernetes has no local machines; join machines of your own with wetdock node token"
{{- else}}
    messageExpression: >-
      'spec.nodes: the project ' + request.namespace + ' has no quota of local nodes; join machines of your own with wetdock node token, or have the operator run: wetdock project set ' +
      request.namespace + ' --local-nodes N'
{{- end}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-walls}
spec:
  policyName: wetdock-walls
  validationActions: [Deny]
{{- if .Hosted}}
  matchResources:
    resourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
---
# The Secrets of a host cluster's other namespaces, default among them, are none of wetdock's business.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-walls-secrets}
spec:
  policyName: wetdock-walls
  validationActions: [Deny]
  matchResources:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], operations: ["*"], resources: [secrets]}
    namespaceSelector:
      matchExpressions:
      - {key: wetdock.io/project, operator: Exists}
{{- end}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-quota}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [clusters, clusters/scale]}
  variables:
  - {name: figures, expression: "namespaceObject.metadata.?annotations.orValue({})"}
  # A Scale's replicas are nodes. A Cluster's are those of its control plane.
  - name: nodes
    expression: >-
      [object, oldObject].map(o, o == null ? 0 : request.kind.kind == 'Scale' ? o.?spec.?replicas.orValue(0) : o.?spec.?nodes.orValue(0))
  - {name: moreNodes, expression: "variables.nodes[0] - variables.nodes[1]"}
  validations:
  - expression: >-
      oldObject != null || !('quota.wetdock.io/clusters' in variables.figures) ||
      int(variables.figures['quota.wetdock.io/clusters-used']) < int(variables.figures['quota.wetdock.io/clusters'])
    reason: Forbidden
    messageExpression: >-
      'the project ' + request.namespace + ' has reached its quota of clusters, ' + variables.figures['quota.wetdock.io/clusters'] +
      '; delete one, or have the operator run: wetdock project set ' + request.namespace + ' --clusters N'
  - expression: >-
      variables.moreNodes <= 0 || !('quota.wetdock.io/local-nodes' in variables.figures) ||
      int(variables.figures['quota.wetdock.io/local-nodes-used']) + variables.moreNodes <= int(variables.figures['quota.wetdock.io/local-nodes'])
    reason: Forbidden
    messageExpression: >-
      'spec.nodes: the project ' + request.namespace + ' would pass its quota of local nodes, ' + variables.figures['quota.wetdock.io/local-nodes'] +
      '; ask for fewer, or have the operator run: wetdock project set ' + request.namespace + ' --local-nodes N'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-quota}
spec: {policyName: wetdock-quota, validationActions: [Deny]}
