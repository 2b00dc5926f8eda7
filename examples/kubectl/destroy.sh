#!/bin/sh
# Returns once nothing of the cluster is left.
set -eu
kubectl delete -f "$(dirname "$0")/cluster.yaml" --timeout=10m
