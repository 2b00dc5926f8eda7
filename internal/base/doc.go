// Package base holds small packages that know nothing of Kubernetes or of wetdock's other subjects.
//
// It may import no other subject.
package base
