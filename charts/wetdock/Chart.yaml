apiVersion: v2
name: wetdock
description: A managed Kubernetes service that you run yourself
type: application
# make package sets both versions to the release's.
version: 0.0.0-dev
appVersion: 0.0.0-dev
kubeVersion: ">=1.32.0-0"
annotations:
  licenses: Apache-2.0
