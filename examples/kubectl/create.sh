#!/bin/sh
# Makes the cluster, waits until it is Ready, and prints its kubeconfig.
# KUBECONFIG must lead to the management API: wetdock kubeconfig >management.yaml
set -eu
file=$(dirname "$0")/cluster.yaml
kubectl apply -f "$file" >&2
kubectl wait -f "$file" --for=condition=Ready --timeout=10m >&2
kubectl get secret by-kubectl-kubeconfig --namespace default -o go-template='{{.data.kubeconfig | base64decode}}'
