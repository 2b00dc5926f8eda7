# The service's rights cannot be narrowed to namespaces that do not exist yet, so this policy does it. It binds nobody else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-confinement}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"], scope: Namespaced}
    excludeResourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
    - {apiGroups: ["", events.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [events]}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [wetdock-system]}
  matchConditions:
  - name: wetdock-itself
    expression: >-
      request.userInfo.username in ['system:serviceaccount:wetdock-system:wetdock-service', 'wetdock:operator', 'wetdock:person']
  variables:
  - {name: what, expression: "request.resource.resource"}
  - {name: versions, expression: "[object, oldObject].filter(o, o != null)"}
  - {name: inProject, expression: "'wetdock.io/project' in namespaceObject.metadata.?labels.orValue({})"}
  validations:
  - expression: >-
      request.namespace.startsWith('wetdock-plane-') ||
      request.namespace == 'wetdock-edge' && variables.what == 'secrets' ||
      variables.inProject && variables.what in ['secrets', 'rolebindings', 'resourcequotas'] ||
      request.namespace == 'default' && variables.what == 'secrets' &&
      variables.versions.all(o, 'wetdock.io/cluster' in o.metadata.?labels.orValue({}))
    reason: Forbidden
    messageExpression: "'wetdock may not change these ' + variables.what + ' in the namespace ' + request.namespace + ' of its host cluster'"
  - expression: "variables.what != 'secrets' || object == null || object.?type.orValue('') != 'kubernetes.io/service-account-token'"
    reason: Forbidden
    message: wetdock may not ask its host cluster for a ServiceAccount's token
  - expression: >-
      variables.what != 'rolebindings' || !variables.inProject || request.operation != 'CREATE' ||
      object.roleRef.kind == 'ClusterRole' && object.roleRef.name in ['wetdock:viewer', 'wetdock:member', 'wetdock:admin', 'wetdock:operator']
    reason: Forbidden
    message: a project's RoleBindings name the ClusterRole wetdock:viewer, wetdock:member or wetdock:admin
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-confinement}
spec: {policyName: wetdock-confinement, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-namespaces}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [namespaces]}
  variables:
  - {name: isService, expression: "request.userInfo.username == 'system:serviceaccount:wetdock-system:wetdock-service'"}
  - {name: versions, expression: "[object, oldObject].filter(o, o != null)"}
  - {name: name, expression: "variables.versions[0].metadata.name"}
  - {name: projects, expression: "variables.versions.map(o, o.metadata.?labels[?'wetdock.io/project'].orValue(''))"}
  - name: onlyOwnNotes
    expression: >-
      request.operation == 'UPDATE' && object.metadata.labels == oldObject.metadata.labels &&
      object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
      object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([]) &&
      variables.versions.all(o, o.metadata.?annotations.orValue({}).all(k, k.matches('^([a-z]+[.])?wetdock[.]io/') ||
      variables.versions.all(other, other.metadata.?annotations[?k] == o.metadata.?annotations[?k])))
  validations:
  - expression: >-
      !variables.isService || variables.name.startsWith('wetdock-plane-') || variables.projects.all(p, p == variables.name) ||
      variables.name == 'default' && variables.onlyOwnNotes
    reason: Forbidden
    message: wetdock may change only the namespaces that it has made
  - expression: "request.userInfo.username != 'wetdock:operator' || variables.onlyOwnNotes"
    reason: Forbidden
    message: through wetdock, only a namespace's annotations under wetdock.io can be changed; use the host cluster's own kubeconfig
  - expression: >-
      !variables.isService || object == null || variables.name == 'default' ||
      object.metadata.?labels[?'pod-security.kubernetes.io/enforce'].orValue('') == 'restricted'
    reason: Forbidden
    message: a namespace that wetdock makes must enforce restricted pod security
  - expression: >-
      variables.projects.all(p, p == '') || request.operation != 'CREATE' && variables.projects.all(p, p == variables.projects[0]) ||
      authorizer.group('wetdock.io').resource('projects').check('update').allowed()
    reason: Forbidden
    message: the label wetdock.io/project is wetdock's own; leave it as it is
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-namespaces}
spec: {policyName: wetdock-namespaces, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-projects}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [CREATE], resources: [clusters, firewallrules, backups]}
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [projects]}
  validations:
  - expression: >-
      request.kind.kind == 'Project' || request.namespace == 'default' || request.namespace == 'wetdock-system' && request.kind.kind != 'Cluster' ||
      'wetdock.io/project' in namespaceObject.metadata.?labels.orValue({})
    reason: Forbidden
    messageExpression: "'the namespace ' + request.namespace + ' belongs to the host cluster, and is no project; see wetdock project list'"
  - expression: "request.kind.kind != 'Project' || object.?spec.?quota.?localNodes.orValue(0) == 0 && size(object.?spec.?hostPorts.orValue([])) == 0"
    reason: Forbidden
    message: a service that runs on Kubernetes has no local machines, and so neither local nodes nor host ports to grant; join machines with wetdock node token
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-projects}
spec: {policyName: wetdock-projects, validationActions: [Deny]}
---
# The front doors and edges face the network, so they may withdraw conditions and change nothing else of a status.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-frontdoor}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [wetdock.io], apiVersions: ["*"], operations: [UPDATE], resources: [clusters/status, machines/status, loadbalancers/status]}
  matchConditions:
  - name: front-door
    expression: "request.userInfo.username in ['system:serviceaccount:wetdock-system:wetdock-frontdoor', 'system:serviceaccount:wetdock-edge:wetdock-edge']"
  variables:
  - {name: next, expression: "dyn(object).status"}
  - {name: last, expression: "dyn(oldObject).status"}
  validations:
  - expression: >-
      [variables.next, variables.last].all(status, status.all(field, field == 'conditions' || field == 'phase' && variables.next.?phase == optional.of('Unknown') ||
      (field in ['readyNodes', 'readyReplicas'] ? variables.next[?field].orValue(0) == 0 : variables.next[?field] == variables.last[?field]))) &&
      variables.next.conditions.all(c, c.status == 'Unknown' || c.type == 'Reconciling' || c in variables.last.conditions)
    reason: Forbidden
    message: a front door or an edge may only set conditions to Unknown
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-frontdoor}
spec: {policyName: wetdock-frontdoor, validationActions: [Deny]}
