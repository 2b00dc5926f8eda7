apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: {{.Provisioner}}
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
