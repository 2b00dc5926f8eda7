---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-deletion-protection
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - clusters
  validations:
  - expression: '!oldObject.?spec.?deletionProtection.orValue(false)'
    message: the cluster is protected from deletion; first set spec.deletionProtection
      to false
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-deletion-protection
spec:
  policyName: wetdock-deletion-protection
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-records
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: wetdock-system
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - secrets
      - namespaces
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - customresourcedefinitions
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - projects
  validations:
  - expression: request.resource.resource != 'projects' || oldObject.metadata.name
      != 'default'
    message: every service has the project default; it cannot be deleted
    reason: Forbidden
  - expression: request.resource.resource != 'secrets' || oldObject.?type.orValue('')
      != 'wetdock.io/keys' || oldObject.metadata.namespace != 'wetdock-system' ||
      request.userInfo.username in ["system:serviceaccount:wetdock-system:wetdock-service"]
    message: a cluster's data cannot be read without these keys; they go when the
      cluster is deleted
    reason: Forbidden
  - expression: request.resource.resource != 'secrets' || oldObject.metadata.name
      != 'wetdock-identity'
    message: every machine knows the service by these keys; they go with wetdock uninstall
    reason: Forbidden
  - expression: request.resource.resource != 'namespaces' || oldObject.metadata.name
      != 'wetdock-system'
    message: it holds the keys of every cluster; to delete them all, run wetdock uninstall
    reason: Forbidden
  - expression: request.resource.resource != 'customresourcedefinitions' || oldObject.spec.group
      != 'wetdock.io'
    message: it holds the service's records; to delete them all, run wetdock uninstall
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-records
spec:
  policyName: wetdock-records
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-project-deletion
spec:
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: wetdock.io/project
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - namespaces
  validations:
  - expression: has(oldObject.metadata.deletionTimestamp) || request.userInfo.username
      in ["system:serviceaccount:wetdock-system:wetdock-service"]
    messageExpression: '''it holds the clusters and backups of a project; delete that
      with wetdock project delete '' + oldObject.metadata.name'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-project-deletion
spec:
  policyName: wetdock-project-deletion
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-volumes
spec:
  matchConditions:
  - expression: '''wetdock.io/cleanup'' in oldObject.metadata.?finalizers.orValue([])
      && !(request.userInfo.username in ["system:serviceaccount:wetdock-system:wetdock-service"])'
    name: erases-data
  matchConstraints:
    resourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - DELETE
      resources:
      - volumes
  validations:
  - expression: oldObject.?status.?phase.orValue('') != 'Bound'
    message: the volume is in use; first delete its claim in the cluster
    reason: Forbidden
  - expression: '!(''system:serviceaccounts:kube-system'' in request.userInfo.groups)'
    message: a volume does not go with its namespace; delete it with wetdock volume
      delete
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-volumes
spec:
  policyName: wetdock-volumes
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-walls
spec:
  matchConditions:
  - expression: request.userInfo.username == 'wetdock:person' || !request.userInfo.groups.exists(g,
      g in ['system:masters', 'system:serviceaccounts:kube-system']) && !authorizer.group('wetdock.io').resource('projects').check('update').allowed()
    name: neither-operator-nor-controller
  matchConstraints:
    resourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - clusters
      - clusters/scale
      - firewallrules
      - backups
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - secrets
  validations:
  - expression: request.kind.kind == 'Scale' || variables.next.metadata.?finalizers.orValue([])
      == variables.last.?metadata.?finalizers.orValue([]) && (request.kind.kind ==
      'FirewallRule' || variables.next.metadata.?ownerReferences.orValue([]) == variables.last.?metadata.?ownerReferences.orValue([]))
    message: only the operator may change metadata.finalizers or ownerReferences;
      leave them as they are
    reason: Forbidden
  - expression: variables.labels.all(k, !k.startsWith('wetdock.io/') || k in variables.oldLabels
      && variables.oldLabels[k] == variables.labels[k]) && variables.oldLabels.all(k,
      !k.startsWith('wetdock.io/') || k in variables.labels)
    message: labels that start with wetdock.io/ are the service's own; leave them
      as they are
    reason: Forbidden
  - expression: request.kind.kind != 'Backup' || !variables.next.?spec.?importID.hasValue()
    message: 'spec.importID: only the operator may take a file of the store for a
      project''s backup, with wetdock backup import'
    reason: Forbidden
  - expression: '!variables.isSecret || !variables.next.metadata.name.endsWith(''-kubeconfig'')'
    message: Secrets whose names end in -kubeconfig are the service's own
    reason: Forbidden
  - expression: '!variables.isSecret || variables.next.metadata.name.startsWith(''pull-'')
      || variables.isAdmin'
    message: a member may write only Secrets whose names start with pull-; rename
      it, or ask one of the project's admins
    reason: Forbidden
  - expression: '!variables.isSecret || variables.next.?type.orValue(''Opaque'') in
      [''Opaque'', ''kubernetes.io/basic-auth'', ''kubernetes.io/dockerconfigjson'']'
    message: a project's Secrets hold credentials for registries; use the type Opaque,
      kubernetes.io/basic-auth or kubernetes.io/dockerconfigjson
    reason: Forbidden
  - expression: '!variables.isSecret || object == null || size(object.?data.orValue({}))
      <= 4 && object.?data.orValue({}).all(k, size(object.data[k]) <= 43692)'
    message: a project's Secret has at most 4 keys, of 32 KiB each
    reason: Forbidden
  - expression: '!variables.isCluster || variables.secrets.all(s, s in variables.oldSecrets
      || s.startsWith(''pull-'') && !s.endsWith(''-kubeconfig'')) || variables.isAdmin'
    message: 'credentialsSecret: nodes get that Secret, so a member may name only
      one whose name starts with pull-; rename it, or ask one of the project''s admins'
    reason: Forbidden
  - expression: '!variables.isCluster || variables.next.?spec.?localMachines.?mounts.orValue([]).all(m,
      m in variables.last.?spec.?localMachines.?mounts.orValue([]))'
    message: 'spec.localMachines.mounts: these are the files of the service''s host,
      so only the operator may add or change one'
    reason: Forbidden
  - expression: '!variables.isCluster || request.namespace != ''default'' || variables.next.?spec.?registries.orValue([])
      == variables.last.?spec.?registries.orValue([]) && variables.next.?spec.?proxy.?url.orValue('''')
      == variables.last.?spec.?proxy.?url.orValue('''')'
    message: in the project default, spec.registries and spec.proxy open ports of
      the service's host, so only the operator may change them; use another project
    reason: Forbidden
  - expression: '''quota.wetdock.io/local-nodes'' in namespaceObject.metadata.?annotations.orValue({})
      || variables.next.?spec.?nodes.orValue(0) <= variables.last.?spec.?nodes.orValue(0)
      && (request.kind.kind != ''Scale'' || variables.next.?spec.?replicas.orValue(0)
      <= variables.last.?spec.?replicas.orValue(0))'
    message: 'spec.nodes: a service that runs on Kubernetes has no local machines;
      join machines of your own with wetdock node token'
    reason: Forbidden
  variables:
  - expression: request.kind.kind == 'Cluster'
    name: isCluster
  - expression: request.kind.kind == 'Secret'
    name: isSecret
  - expression: 'object == null ? oldObject : object'
    name: next
  - expression: 'oldObject == null ? dyn({}) : oldObject'
    name: last
  - expression: 'request.userInfo.username == ''wetdock:person'' ? ''wetdock:role:admin''
      in request.userInfo.groups : authorizer.group('''').resource(''secrets'').namespace(request.namespace).check(''get'').allowed()'
    name: isAdmin
  - expression: variables.next.metadata.?labels.orValue({})
    name: labels
  - expression: variables.last.?metadata.?labels.orValue({})
    name: oldLabels
  - expression: variables.next.?spec.?registries.orValue([]).map(r, r.?credentialsSecret.orValue(''))
      + [variables.next.?spec.?proxy.?credentialsSecret.orValue('')]
    name: secrets
  - expression: variables.last.?spec.?registries.orValue([]).map(r, r.?credentialsSecret.orValue(''))
      + [variables.last.?spec.?proxy.?credentialsSecret.orValue(''), dyn('')]
    name: oldSecrets
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-walls
spec:
  matchResources:
    resourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - '*'
      resources:
      - '*/*'
  policyName: wetdock-walls
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-walls-secrets
spec:
  matchResources:
    namespaceSelector:
      matchExpressions:
      - key: wetdock.io/project
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - '*'
      resources:
      - secrets
  policyName: wetdock-walls
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-quota
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - clusters
      - clusters/scale
  validations:
  - expression: oldObject != null || !('quota.wetdock.io/clusters' in variables.figures)
      || int(variables.figures['quota.wetdock.io/clusters-used']) < int(variables.figures['quota.wetdock.io/clusters'])
    messageExpression: '''the project '' + request.namespace + '' has reached its
      quota of clusters, '' + variables.figures[''quota.wetdock.io/clusters''] + '';
      delete one, or have the operator run: wetdock project set '' + request.namespace
      + '' --clusters N'''
    reason: Forbidden
  - expression: variables.moreNodes <= 0 || !('quota.wetdock.io/local-nodes' in variables.figures)
      || int(variables.figures['quota.wetdock.io/local-nodes-used']) + variables.moreNodes
      <= int(variables.figures['quota.wetdock.io/local-nodes'])
    messageExpression: '''spec.nodes: the project '' + request.namespace + '' would
      pass its quota of local nodes, '' + variables.figures[''quota.wetdock.io/local-nodes'']
      + ''; ask for fewer, or have the operator run: wetdock project set '' + request.namespace
      + '' --local-nodes N'''
    reason: Forbidden
  variables:
  - expression: namespaceObject.metadata.?annotations.orValue({})
    name: figures
  - expression: '[object, oldObject].map(o, o == null ? 0 : request.kind.kind == ''Scale''
      ? o.?spec.?replicas.orValue(0) : o.?spec.?nodes.orValue(0))'
    name: nodes
  - expression: variables.nodes[0] - variables.nodes[1]
    name: moreNodes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-quota
spec:
  policyName: wetdock-quota
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-confinement
spec:
  matchConditions:
  - expression: request.userInfo.username in ['system:serviceaccount:wetdock-system:wetdock-service',
      'wetdock:operator', 'wetdock:person']
    name: wetdock-itself
  matchConstraints:
    excludeResourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - '*'
      resources:
      - '*/*'
    - apiGroups:
      - ""
      - events.k8s.io
      apiVersions:
      - '*'
      operations:
      - '*'
      resources:
      - events
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - wetdock-system
    resourceRules:
    - apiGroups:
      - '*'
      apiVersions:
      - '*'
      operations:
      - '*'
      resources:
      - '*/*'
      scope: Namespaced
  validations:
  - expression: request.namespace.startsWith('wetdock-plane-') || request.namespace
      == 'wetdock-edge' && variables.what == 'secrets' || variables.inProject && variables.what
      in ['secrets', 'rolebindings', 'resourcequotas'] || request.namespace == 'default'
      && variables.what == 'secrets' && variables.versions.all(o, 'wetdock.io/cluster'
      in o.metadata.?labels.orValue({}))
    messageExpression: '''wetdock may not change these '' + variables.what + '' in
      the namespace '' + request.namespace + '' of its host cluster'''
    reason: Forbidden
  - expression: variables.what != 'secrets' || object == null || object.?type.orValue('')
      != 'kubernetes.io/service-account-token'
    message: wetdock may not ask its host cluster for a ServiceAccount's token
    reason: Forbidden
  - expression: variables.what != 'rolebindings' || !variables.inProject || request.operation
      != 'CREATE' || object.roleRef.kind == 'ClusterRole' && object.roleRef.name in
      ['wetdock:viewer', 'wetdock:member', 'wetdock:admin', 'wetdock:operator']
    message: a project's RoleBindings name the ClusterRole wetdock:viewer, wetdock:member
      or wetdock:admin
    reason: Forbidden
  variables:
  - expression: request.resource.resource
    name: what
  - expression: '[object, oldObject].filter(o, o != null)'
    name: versions
  - expression: '''wetdock.io/project'' in namespaceObject.metadata.?labels.orValue({})'
    name: inProject
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-confinement
spec:
  policyName: wetdock-confinement
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-namespaces
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - namespaces
  validations:
  - expression: '!variables.isService || variables.name.startsWith(''wetdock-plane-'')
      || variables.projects.all(p, p == variables.name) || variables.name == ''default''
      && variables.onlyOwnNotes'
    message: wetdock may change only the namespaces that it has made
    reason: Forbidden
  - expression: request.userInfo.username != 'wetdock:operator' || variables.onlyOwnNotes
    message: through wetdock, only a namespace's annotations under wetdock.io can
      be changed; use the host cluster's own kubeconfig
    reason: Forbidden
  - expression: '!variables.isService || object == null || variables.name == ''default''
      || object.metadata.?labels[?''pod-security.kubernetes.io/enforce''].orValue('''')
      == ''restricted'''
    message: a namespace that wetdock makes must enforce restricted pod security
    reason: Forbidden
  - expression: variables.projects.all(p, p == '') || request.operation != 'CREATE'
      && variables.projects.all(p, p == variables.projects[0]) || authorizer.group('wetdock.io').resource('projects').check('update').allowed()
    message: the label wetdock.io/project is wetdock's own; leave it as it is
    reason: Forbidden
  variables:
  - expression: request.userInfo.username == 'system:serviceaccount:wetdock-system:wetdock-service'
    name: isService
  - expression: '[object, oldObject].filter(o, o != null)'
    name: versions
  - expression: variables.versions[0].metadata.name
    name: name
  - expression: variables.versions.map(o, o.metadata.?labels[?'wetdock.io/project'].orValue(''))
    name: projects
  - expression: request.operation == 'UPDATE' && object.metadata.labels == oldObject.metadata.labels
      && object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([])
      && object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([])
      && variables.versions.all(o, o.metadata.?annotations.orValue({}).all(k, k.matches('^([a-z]+[.])?wetdock[.]io/')
      || variables.versions.all(other, other.metadata.?annotations[?k] == o.metadata.?annotations[?k])))
    name: onlyOwnNotes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-namespaces
spec:
  policyName: wetdock-namespaces
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-projects
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      resources:
      - clusters
      - firewallrules
      - backups
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - projects
  validations:
  - expression: request.kind.kind == 'Project' || request.namespace == 'default' ||
      request.namespace == 'wetdock-system' && request.kind.kind != 'Cluster' || 'wetdock.io/project'
      in namespaceObject.metadata.?labels.orValue({})
    messageExpression: '''the namespace '' + request.namespace + '' belongs to the
      host cluster, and is no project; see wetdock project list'''
    reason: Forbidden
  - expression: request.kind.kind != 'Project' || object.?spec.?quota.?localNodes.orValue(0)
      == 0 && size(object.?spec.?hostPorts.orValue([])) == 0
    message: a service that runs on Kubernetes has no local machines, and so neither
      local nodes nor host ports to grant; join machines with wetdock node token
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-projects
spec:
  policyName: wetdock-projects
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-frontdoor
spec:
  matchConditions:
  - expression: request.userInfo.username in ['system:serviceaccount:wetdock-system:wetdock-frontdoor',
      'system:serviceaccount:wetdock-edge:wetdock-edge']
    name: front-door
  matchConstraints:
    resourceRules:
    - apiGroups:
      - wetdock.io
      apiVersions:
      - '*'
      operations:
      - UPDATE
      resources:
      - clusters/status
      - machines/status
      - loadbalancers/status
  validations:
  - expression: '[variables.next, variables.last].all(status, status.all(field, field
      == ''conditions'' || field == ''phase'' && variables.next.?phase == optional.of(''Unknown'')
      || (field in [''readyNodes'', ''readyReplicas''] ? variables.next[?field].orValue(0)
      == 0 : variables.next[?field] == variables.last[?field]))) && variables.next.conditions.all(c,
      c.status == ''Unknown'' || c.type == ''Reconciling'' || c in variables.last.conditions)'
    message: a front door or an edge may only set conditions to Unknown
    reason: Forbidden
  variables:
  - expression: dyn(object).status
    name: next
  - expression: dyn(oldObject).status
    name: last
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  finalizers:
  - wetdock.io/uninstall
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock-frontdoor
spec:
  policyName: wetdock-frontdoor
  validationActions:
  - Deny
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:viewer
rules:
- apiGroups:
  - wetdock.io
  resources:
  - clusters
  - nodepools
  - machines
  - loadbalancers
  - firewallrules
  - backups
  - volumes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - wetdock.io
  resources:
  - clusters/status
  - clusters/scale
  - clusters/logs
  - clusters/metrics
  - clusters/contents
  verbs:
  - get
- apiGroups:
  - wetdock.io
  resources:
  - clusters/loadbalancers
  - projects/members
  - projects/pools
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:member
rules:
- apiGroups:
  - wetdock.io
  resources:
  - clusters
  - nodepools
  - machines
  - loadbalancers
  - firewallrules
  - backups
  - volumes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - wetdock.io
  resources:
  - clusters/status
  - clusters/scale
  - clusters/logs
  - clusters/metrics
  - clusters/contents
  verbs:
  - get
- apiGroups:
  - wetdock.io
  resources:
  - clusters/loadbalancers
  - projects/members
  - projects/pools
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - wetdock.io
  resources:
  - clusters
  - firewallrules
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - clusters/scale
  verbs:
  - update
  - patch
- apiGroups:
  - wetdock.io
  resources:
  - clusters/contents
  - projects/secrets
  verbs:
  - update
- apiGroups:
  - wetdock.io
  resources:
  - clusters/operations
  - clusters/images
  verbs:
  - create
- apiGroups:
  - wetdock.io
  resources:
  - clusters/tokens
  verbs:
  - create
  - list
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - machines
  - clusters/nodes
  - volumes
  verbs:
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - backups
  verbs:
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:admin
rules:
- apiGroups:
  - wetdock.io
  resources:
  - clusters
  - nodepools
  - machines
  - loadbalancers
  - firewallrules
  - backups
  - volumes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - wetdock.io
  resources:
  - clusters/status
  - clusters/scale
  - clusters/logs
  - clusters/metrics
  - clusters/contents
  verbs:
  - get
- apiGroups:
  - wetdock.io
  resources:
  - clusters/loadbalancers
  - projects/members
  - projects/pools
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - wetdock.io
  resources:
  - clusters
  - firewallrules
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - clusters/scale
  verbs:
  - update
  - patch
- apiGroups:
  - wetdock.io
  resources:
  - clusters/contents
  - projects/secrets
  verbs:
  - update
- apiGroups:
  - wetdock.io
  resources:
  - clusters/operations
  - clusters/images
  verbs:
  - create
- apiGroups:
  - wetdock.io
  resources:
  - clusters/tokens
  verbs:
  - create
  - list
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - machines
  - clusters/nodes
  - volumes
  verbs:
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - backups
  verbs:
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - wetdock.io
  resources:
  - projects/members
  verbs:
  - update
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - projects/tokens
  verbs:
  - create
- apiGroups:
  - wetdock.io
  resources:
  - projects/audit
  - clusters/audit
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:operator
rules:
- apiGroups:
  - wetdock.io
  resources:
  - clusters
  - nodepools
  - machines
  - loadbalancers
  - firewallrules
  - backups
  - volumes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - wetdock.io
  resources:
  - clusters/status
  - clusters/scale
  - clusters/logs
  - clusters/metrics
  - clusters/contents
  verbs:
  - get
- apiGroups:
  - wetdock.io
  resources:
  - clusters/loadbalancers
  - projects/members
  - projects/pools
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - wetdock.io
  resources:
  - clusters
  - firewallrules
  verbs:
  - create
  - update
  - patch
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - clusters/scale
  verbs:
  - update
  - patch
- apiGroups:
  - wetdock.io
  resources:
  - clusters/contents
  - projects/secrets
  verbs:
  - update
- apiGroups:
  - wetdock.io
  resources:
  - clusters/operations
  - clusters/images
  verbs:
  - create
- apiGroups:
  - wetdock.io
  resources:
  - clusters/tokens
  verbs:
  - create
  - list
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - machines
  - clusters/nodes
  - volumes
  verbs:
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - backups
  verbs:
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - wetdock.io
  resources:
  - projects/members
  verbs:
  - update
  - delete
- apiGroups:
  - wetdock.io
  resources:
  - projects/tokens
  verbs:
  - create
- apiGroups:
  - wetdock.io
  resources:
  - projects/audit
  - clusters/audit
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - deletecollection
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:operator:everywhere
rules:
- apiGroups:
  - wetdock.io
  resources:
  - '*'
  verbs:
  - '*'
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:operator:everywhere
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: wetdock:operator:everywhere
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: wetdock:role:operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:service:projects
rules:
- apiGroups:
  - ""
  resourceNames:
  - wetdock:operator
  - wetdock:person
  resources:
  - users
  verbs:
  - impersonate
- apiGroups:
  - ""
  resourceNames:
  - wetdock:role:operator
  - wetdock:role:viewer
  - wetdock:role:member
  - wetdock:role:admin
  resources:
  - groups
  verbs:
  - impersonate
- apiGroups:
  - authentication.k8s.io
  resources:
  - userextras/wetdock.io/caller
  verbs:
  - impersonate
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - wetdock:operator
  - wetdock:viewer
  - wetdock:member
  - wetdock:admin
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - ""
  resources:
  - resourcequotas/status
  verbs:
  - update
- apiGroups:
  - wetdock.io
  resources:
  - projects
  verbs:
  - get
  - list
  - watch
  - create
  - update
- apiGroups:
  - wetdock.io
  resources:
  - projects/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:service:projects
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: wetdock:service:projects
subjects:
- kind: ServiceAccount
  name: wetdock-service
  namespace: wetdock-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:operator
  namespace: wetdock-system
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:operator
  namespace: wetdock-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: wetdock:operator
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: wetdock:role:operator
- kind: ServiceAccount
  name: wetdock-service
  namespace: wetdock-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:operator
  namespace: default
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: wetdock
    wetdock.io/installed: "true"
  name: wetdock:operator
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: wetdock:operator
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: wetdock:role:operator
- kind: ServiceAccount
  name: wetdock-service
  namespace: wetdock-system
# Code generated by make generate from internal/auth/rbac. DO NOT EDIT.
