apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: wetdock-store, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ quote .Values.store.volumeSize }}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: wetdock-store, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ template "pods" "store" }}}
  template:
    metadata: {labels: {{ template "pods" "store" }}}
    spec:
      automountServiceAccountToken: false
      {{- template "restricted pod" . }}
      containers:
      - name: store
        {{- template "restricted container" . }}
        args: [internal, pod, store]
        {{- template "env" }}
        ports:
        - {name: control, containerPort: 7445}
        - {name: health, containerPort: 7446}
        {{- template "probes" }}
        resources:
          requests: {cpu: 20m, memory: 32Mi}
          limits: {memory: 512Mi}
        volumeMounts:
        - {name: data, mountPath: /var/lib/wetdock}
        - {name: tls, mountPath: /etc/wetdock/store, readOnly: true}
      volumes:
      - {name: data, persistentVolumeClaim: {claimName: wetdock-store}}
      - {name: tls, secret: {secretName: wetdock-store, optional: true}} # The service makes it.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: wetdock-store, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  podSelector: {matchLabels: {{ template "pods" "store" }}}
  policyTypes: [Ingress, Egress]
  ingress:
  - {from: [{podSelector: {matchLabels: {{ template "pods" "service" }}}}], ports: [{port: 7445}]}
  - {ports: [{port: 7446}]}
