# Without this, kubectl delete -f would take the service from under its clusters.
# No policy can guard a policy. Their finalizer does: one that is being deleted stays in force.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: wetdock-installed, labels: {{ template "labels" }}, finalizers: [wetdock.io/uninstall]}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: [DELETE], resources: ["*"]}
    objectSelector:
      matchLabels: {wetdock.io/installed: "true"}
  matchConditions:
  # These copy the labels of a Service or a claim.
  - {name: not-derived, expression: "!(request.resource.resource in ['endpoints', 'endpointslices', 'persistentvolumes'])"}
  validations:
  - expression: "false"
    reason: Forbidden
    message: >-
      it is a part of wetdock; run wetdock uninstall, which refuses while clusters exist.
      To delete only this, first take its label wetdock.io/installed off
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: wetdock-installed, labels: {{ template "labels" }}, finalizers: [wetdock.io/uninstall]}
spec: {policyName: wetdock-installed, validationActions: [Deny]}
