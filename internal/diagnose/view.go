package diagnose

import (
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is of its API type if its kind is in BuiltIn, and unstructured otherwise.
type Object = metav1.Object

// View is what is known of a cluster. No method blocks: each may return ErrPending.
type View interface {
	// List returns objects sorted by namespace and name. They must not be changed.
	List(Query) ([]Object, error)
	// Kinds returns all that the cluster serves.
	Kinds() ([]Kind, error)
	Ask(Question) (Answer, error)
	// Mask hides the values of the Secrets whose Keys were asked for.
	Mask(text string) string
}

// The errors of a View that a diagnosis distinguishes.
var (
	ErrPending   = errors.New("no answer yet")
	ErrNoKind    = errors.New("the cluster has no such kind")
	ErrForbidden = errors.New("you lack the right to")
	ErrTimeout   = errors.New("no answer in time")
)

// Query asks for the objects of a kind.
type Query struct {
	Kind schema.GroupKind
	// Namespace is empty for all.
	Namespace string
	// Labels is a selector, or empty.
	Labels string
}

// Topic is what a Question is about.
type Topic int

// The topics.
const (
	// Connect asks whether a pod accepts connections on Port, at its address.
	Connect Topic = iota
	// ConnectLoopback asks the same of the pod's loopback address.
	ConnectLoopback
	// Log asks for the last Lines of a Container.
	Log
	// PreviousLog asks for the last Lines of its previous run.
	PreviousLog
	// Keys asks for the keys of a Secret or ConfigMap.
	Keys
	// Kubelet asks whether the API server reaches the kubelet of a node, or of a pod's Container.
	Kubelet
	// Manifest asks for the Objects that a Helm release Secret lists.
	Manifest
)

// Question asks for something that no list of objects shows.
type Question struct {
	Topic     Topic
	Object    Ref
	Container string
	Port      int32
	// Version changes when an earlier answer no longer holds.
	Version string
}

// Answer holds the fields that belong to the Question's Topic.
type Answer struct {
	// Refused is the error of a connection that certainly failed.
	Refused string
	Lines   []string
	// Written is the time of the last of the Lines.
	Written time.Time
	Keys    []string
	Objects []Ref
}
