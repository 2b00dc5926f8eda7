// Package diagnose turns a cluster's objects into a verdict and findings. It does no I/O: it reads a View,
// which may answer "not yet", and is run again when the View has more data.
//
// It may import kube and base.
package diagnose
