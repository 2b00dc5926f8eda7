apiVersion: apps/v1
kind: Deployment
metadata: {name: wetdock-service, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  replicas: {{ .Values.service.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector: {matchLabels: {{ template "pods" "service" }}}
  template:
    metadata: {labels: {{ template "pods" "service" }}}
    spec:
      serviceAccountName: wetdock-service
      {{- template "restricted pod" . }}
      {{- template "spread" "service" }}
      containers:
      - name: service
        {{- template "restricted container" . }}
        args:
        - serve
        - --in-cluster
        - --image
        - {{ template "image" . }}
        - --image-pull-policy={{ .Values.imagePullPolicy }}
        {{- with .Values.imagePullSecret }}
        - {{ print "--image-pull-secret=" . | quote }}
        {{- end }}
        {{- with .Values.advertise }}
        - {{ print "--advertise=" . | quote }}
        {{- end }}
        {{- with .Values.domain }}
        - {{ print "--domain=" . | quote }}
        {{- end }}
        {{- with .Values.network }}
        - {{ print "--network=" . | quote }}
        {{- end }}
        {{- with .Values.source }}
        - {{ print "--source=" . | quote }}
        {{- end }}
        {{- with .Values.storageClass }}
        - {{ print "--storage-class=" . | quote }}
        {{- end }}
        {{- with .Values.planes.volumeSize }}
        - {{ print "--volume-size=" . | quote }}
        {{- end }}
        {{- with .Values.planes.replaceAfter }}
        - {{ print "--replace-after=" . | quote }}
        {{- end }}
        {{- template "env" }}
        - {name: WETDOCK_HOME, value: /var/lib/wetdock/home}
        - {name: WETDOCK_CACHE, value: /var/lib/wetdock/cache}
        ports:
        - {name: door, containerPort: 7444}
        - {name: health, containerPort: 7446}
        {{- template "probes" }}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: {{ quote .Values.service.memoryLimit }}}
        volumeMounts:
        - {name: scratch, mountPath: /var/lib/wetdock}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: scratch, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
---
{{ template "budget" "service" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: wetdock-service, namespace: wetdock-system, labels: {{ template "labels" }}}
spec:
  podSelector: {matchLabels: {{ template "pods" "service" }}}
  policyTypes: [Ingress]
  ingress:
  # The service believes what a front door says of a client's address.
  - {from: [{podSelector: {matchLabels: {{ template "pods" "frontdoor" }}}}], ports: [{port: 7444}]}
  - {ports: [{port: 7446}]}
