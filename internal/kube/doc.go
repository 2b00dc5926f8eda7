// Package kube holds helpers for Kubernetes objects and controllers that several subjects use.
//
// It may import base.
package kube
