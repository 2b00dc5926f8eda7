package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// epoch is when a scene's objects are created. In its YAML, T+5 stands for five seconds later.
var epoch = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func at(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

// world is a View of a cluster at one moment.
type world struct {
	objects map[schema.GroupKind][]Object
	kinds   []Kind
	// failures holds the error that reading a kind, or asking about a Topic, returns.
	failures map[any]error
	// These are by the name of a pod, node or Secret.
	open, loopback map[string][]int32
	logs, keys     map[string][]string
	unreachable    map[string]string
	secret         string
	release        []Ref
	asked          []Question
}

// part adds something to a world.
type part func(*world)

// newWorld has two nodes, the namespace shop, and the EndpointSlices that its pods and Services result in.
func newWorld(parts ...part) *world {
	w := &world{
		objects: map[schema.GroupKind][]Object{}, kinds: BuiltIn(), failures: map[any]error{}, unreachable: map[string]string{},
		open: map[string][]int32{}, loopback: map[string][]int32{}, logs: map[string][]string{}, keys: map[string][]string{},
	}
	for _, add := range append([]part{node("a"), node("b"), object("Namespace/shop"), object("ServiceAccount/default")}, parts...) {
		add(w)
	}
	for _, svc := range w.objects[serviceKind] {
		w.publish(svc.(*corev1.Service))
	}
	return w
}

func (w *world) publish(svc *corev1.Service) {
	for _, o := range w.objects[podKind] {
		pod := o.(*corev1.Pod)
		if len(svc.Spec.Selector) > 0 && pod.Namespace == svc.Namespace && selects(svc.Spec.Selector, pod.Labels) && !isTerminated(pod) {
			ports := filter(svc.Spec.Ports, func(port corev1.ServicePort) bool {
				n, _ := resolve(target(port), port.Protocol, &pod.Spec)
				return n != 0
			})
			object("EndpointSlice/"+svc.Name+pod.Name, fmt.Sprintf(
				`metadata: {namespace: %s, labels: {kubernetes.io/service-name: %s}}, ports: [%s], endpoints: [{addresses: [10.0.0.9], conditions: {ready: %t}, targetRef: {name: %s}}]`,
				svc.Namespace, svc.Name, strings.Repeat("{},", len(ports)), podReady(pod) || svc.Spec.PublishNotReadyAddresses, pod.Name))(w)
		}
	}
}

func (w *world) List(q Query) ([]Object, error) {
	kind, ok := find(w.kinds, func(k Kind) bool { return k.GroupKind == q.Kind })
	if !ok {
		return nil, ErrNoKind
	}
	if err := w.failures[q.Kind]; err != nil {
		return nil, err
	}
	selector, err := labels.Parse(q.Labels)
	return filter(w.objects[q.Kind], func(o Object) bool {
		return (q.Namespace == "" || !kind.Namespaced || o.GetNamespace() == q.Namespace) && selector.Matches(labels.Set(o.GetLabels()))
	}), err
}

func (w *world) Kinds() ([]Kind, error) { return w.kinds, nil }

func (w *world) Ask(q Question) (Answer, error) {
	w.asked = append(w.asked, q)
	name := q.Object.Name
	a := Answer{Lines: w.logs[name], Written: epoch, Keys: w.keys[name], Objects: w.release, Refused: w.unreachable[name]}
	if (q.Topic == Connect || q.Topic == ConnectLoopback && !slices.Contains(w.loopback[name], q.Port)) && !slices.Contains(w.open[name], q.Port) {
		a.Refused = "connection refused"
	}
	return a, w.failures[q.Topic]
}

func (w *world) Mask(text string) string {
	if w.secret == "" {
		return text
	}
	return strings.ReplaceAll(text, w.secret, Mask)
}

var moment = regexp.MustCompile(`\bT[+-]\d+`)

// merge reads the fields of a YAML mapping, written without its braces, over what is there.
func merge(into any, fields string) {
	text := moment.ReplaceAllStringFunc("{"+fields+"}", func(m string) string {
		n, _ := strconv.Atoi(m[1:])
		return strconv.Quote(at(n).Format(time.RFC3339))
	})
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		panic(fmt.Sprint(text, ": ", err))
	}
}

// named reads Kind/name or Kind.group/name, in the namespace shop.
func named(text string) Ref {
	kind, name, _ := strings.Cut(text, "/")
	k, ok := find(builtIn, func(k Kind) bool { return k.Kind == kind })
	if !ok {
		k = Kind{GroupKind: schema.ParseGroupKind(kind)}
		k.Namespaced = k.GroupKind != apiServiceKind
	}
	if !k.Namespaced {
		return ref(k.GroupKind, "", name)
	}
	return ref(k.GroupKind, "shop", name)
}

// object adds an object with the fields, or changes the one that is there.
func object(name string, fields ...string) part {
	return func(w *world) {
		r := named(name)
		kind := r.GroupKind()
		o, exists := find(w.objects[kind], func(o Object) bool { return o.GetName() == r.Name })
		if !exists {
			o = &unstructured.Unstructured{Object: map[string]any{"kind": r.Kind}}
			if typed, err := scheme.Scheme.New(kind.WithVersion("v1")); err == nil {
				o = typed.(Object)
			} else {
				w.kinds = append(w.kinds, Kind{GroupKind: kind, Resource: strings.ToLower(r.Kind) + "s", Namespaced: r.Namespace != "", HasStatus: true})
			}
			w.objects[kind] = append(w.objects[kind], o)
		}
		for _, f := range fields {
			if u, ok := o.(*unstructured.Unstructured); ok {
				f = "kind: " + u.GetKind() + ", " + f
			}
			merge(o, f)
		}
		o.SetName(r.Name)
		o.SetUID(types.UID(name))
		o.SetNamespace(cmp.Or(o.GetNamespace(), r.Namespace))
		o.SetCreationTimestamp(cmp.Or(o.GetCreationTimestamp(), metav1.NewTime(epoch)))
		slices.SortFunc(w.objects[kind], func(a, b Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	}
}

func node(name string, fields ...string) part {
	return object("Node/"+name, append([]string{`metadata: {creationTimestamp: T-9000, labels: {disk: hdd}}, status: {allocatable: {cpu: 2, memory: 4Gi},
		conditions: [{type: Ready, status: "True", lastTransitionTime: T-9000}]}`}, fields...)...)
}

func nodes(fields string) part { return both(node("a", fields), node("b", fields)) }

var (
	onACloud        = nodes(`spec: {providerID: "gce://p/z/n"}`)
	hostedByUs      = nodes(`metadata: {annotations: {wetdock.io/machine: m}}`)
	noNodes    part = func(w *world) { w.objects[nodeKind] = nil }
)

func both(parts ...part) part {
	return func(w *world) {
		for _, add := range parts {
			add(w)
		}
	}
}

func service(name, spec string) part {
	return object("Service/"+name, "spec: {type: ClusterIP}", "spec: {"+spec+"}")
}

var webService = service("web", `selector: {app: web}, ports: [{port: 80, targetPort: 8080}]`)

func event(on, kind, reason, message string) part {
	return object("Event/"+named(on).Name+reason, fmt.Sprintf(
		`involvedObject: {uid: %s, fieldPath: "spec.containers{main}"}, type: %s, reason: %s, message: %q`, on, kind, reason, message))
}

func warning(on, reason, message string) part {
	return event(on, corev1.EventTypeWarning, reason, message)
}

func secret(name string, keys ...string) part {
	return both(object("Secret/"+name), func(w *world) { w.keys[name] = keys })
}

// failing makes reading a kind, or asking about a Topic, return err.
func failing(err error, what ...any) part {
	return func(w *world) {
		for _, one := range what {
			w.failures[one] = err
		}
	}
}
