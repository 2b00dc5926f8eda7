# While etcd is over its quota, this refuses what adds data. It does not match deletions or subresources
# (status, scale, finalize, eviction), so that objects can be removed and running workloads stay reachable.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: ["*"]}
    excludeResourceRules:
    - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [leases]}
    - {apiGroups: [discovery.k8s.io], apiVersions: ["*"], operations: ["*"], resources: [endpointslices]}
    - {apiGroups: ["", apps, batch], apiVersions: ["*"], operations: [UPDATE], resources: [nodes, endpoints, deployments, statefulsets, jobs, cronjobs]}
  variables:
  - {name: user, expression: "request.userInfo.username"}
  # The service finds out with a dry run whether the policy is in force.
  - {name: isService, expression: "variables.user == 'SERVICE_USER' && !(has(request.dryRun) && request.dryRun)"}
  - name: isController
    expression: "['system:kube-', 'system:node:', 'system:serviceaccount:kube-system:'].exists(prefix, variables.user.startsWith(prefix))"
  - name: helpsDeletion
    expression: >-
      has(oldObject.metadata.deletionTimestamp) ||
      size(object.metadata.?finalizers.orValue([])) < size(oldObject.metadata.?finalizers.orValue([]))
  validations:
  - expression: >-
      variables.isService || variables.user == 'system:apiserver' ||
      request.operation == 'UPDATE' && (variables.isController || variables.helpsDeletion)
    reason: Forbidden
    message: "database space exceeded: the cluster's etcd may not grow; delete objects that you do not need, or raise spec.etcd.quota (see wetdock cluster status)"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
spec: {policyName: POLICY_NAME, validationActions: [Deny]}
