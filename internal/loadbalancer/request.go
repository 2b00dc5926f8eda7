package loadbalancer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/exposure"
)

// Limits, far above real use, on what one cluster can put into the host's kernel.
const (
	maxPerCluster = 2000
	maxPorts      = 1000
	maxSources    = 1000
)

// Why a load balancer is pending, or open only in part. These are reasons of conditions and Events.
const (
	reasonAnnotation  v1.Reason = "InvalidAnnotation"
	reasonProtocol    v1.Reason = "UnsupportedProtocol"
	reasonFamily      v1.Reason = "UnsupportedFamily"
	reasonSources     v1.Reason = "InvalidSourceRanges"
	reasonLimit       v1.Reason = "LimitExceeded"
	reasonNoPool      v1.Reason = "NoPool"
	reasonPoolEmpty   v1.Reason = "PoolExhausted"
	reasonQuota       v1.Reason = "QuotaExceeded"
	reasonOutside     v1.Reason = "AddressOutsidePools"
	reasonAddressHeld v1.Reason = "AddressTaken"
	reasonPortHeld    v1.Reason = "PortTaken"
	reasonNoNodes     v1.Reason = "AllNodesExcluded"
	reasonNotApplied  v1.Reason = "NotApplied"
)

// refusal names a cause and its remedy.
type refusal struct {
	reason  v1.Reason
	message string
}

func refuse(reason v1.Reason, format string, args ...any) *refusal {
	return &refusal{reason, fmt.Sprintf(format, args...)}
}

func (r *refusal) is(reason v1.Reason) bool { return r != nil && r.reason == reason }

// request is what a Service asks for. The first three fields are zero if the Service leaves the choice open.
type request struct {
	exposure v1.Exposure
	pool     string
	address  netip.Addr

	published                        netip.Addr // the address now in the Service's status
	ports                            []v1.Port
	sources                          []string
	healthCheckPort, affinitySeconds int32
}

// wantsLoadBalancer reports whether a Service wants a load balancer from wetdock.
func wantsLoadBalancer(s *corev1.Service) bool { return hasOurClass(s) && s.DeletionTimestamp == nil }

func hasOurClass(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer &&
		(s.Spec.LoadBalancerClass == nil || *s.Spec.LoadBalancerClass == v1.LoadBalancerClass)
}

var exposures = map[exposure.Kind]v1.Exposure{exposure.Internal: v1.Internal, exposure.External: v1.External}

// requestOf parses a Service. With a refusal, it still returns the exposure if that could be parsed.
func requestOf(s *corev1.Service) (r request, refused *refusal) {
	kind, err := exposure.Of(s.Annotations)
	if err != nil {
		return r, refuse(reasonAnnotation, "%v", err)
	}
	r.exposure = exposures[kind]
	r.healthCheckPort = s.Spec.HealthCheckNodePort
	if ingress := s.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		r.published = addrOf(ingress[0].IP)
	}
	r.pool, err = poolNamed(s.Annotations)
	if err != nil {
		return r, refuse(reasonAnnotation, "%v", err)
	}
	if len(s.Spec.IPFamilies) > 0 && !slices.Contains(s.Spec.IPFamilies, corev1.IPv4Protocol) {
		return r, refuse(reasonFamily, "load balancers are IPv4 only; add IPv4 to spec.ipFamilies")
	}
	if text := strings.TrimSpace(s.Spec.LoadBalancerIP); text != "" {
		r.address, err = netip.ParseAddr(text)
		if err != nil {
			return r, refuse(reasonOutside, "spec.loadBalancerIP %.60q is not an address; write it like 192.0.2.7, or leave it out", text)
		} else if !r.address.Is4() {
			return r, refuse(reasonFamily, "spec.loadBalancerIP %s is IPv6, and load balancers are IPv4 only; give an IPv4 address, or leave it out", r.address)
		}
	}
	for _, p := range s.Spec.Ports {
		port := v1.Port{Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Port: p.Port}
		if port.Protocol != corev1.ProtocolTCP && port.Protocol != corev1.ProtocolUDP {
			return r, refuse(reasonProtocol, "port %v: load balancers carry TCP and UDP only; move that port to a Service of another type", port)
		}
		r.ports = append(r.ports, port)
	}
	r.sources, err = sourcesOf(s)
	if err != nil {
		return r, refuse(reasonSources, "%v", err)
	}
	if len(r.ports) > maxPorts || len(r.sources) > maxSources {
		return r, refuse(reasonLimit, "a load balancer has at most %d ports and %d source ranges; split the Service", maxPorts, maxSources)
	}
	if s.Spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		r.affinitySeconds = corev1.DefaultClientIPServiceAffinitySeconds
		if c := s.Spec.SessionAffinityConfig; c != nil && c.ClientIP != nil && c.ClientIP.TimeoutSeconds != nil {
			r.affinitySeconds = *c.ClientIP.TimeoutSeconds
		}
	}
	return r, nil
}

// nodePorts lists a Service's node ports, which bypass the edge on a joined machine with a public address.
func nodePorts(s *corev1.Service) (ports []v1.Port) {
	for _, p := range s.Spec.Ports {
		if p.NodePort != 0 && p.Protocol != corev1.ProtocolSCTP {
			ports = append(ports, v1.Port{Protocol: cmp.Or(p.Protocol, corev1.ProtocolTCP), Port: p.NodePort})
		}
	}
	return ports
}

var ownKey = regexp.MustCompile(`^wetdock[^/]*/.*(balanc|lb|internal|type|pool)`)

// poolNamed returns the pool that the annotations name. It refuses a key that looks like a typo of one of wetdock's,
// because ignoring that key might expose the Service.
func poolNamed(annotations map[string]string) (name string, err error) {
	known := []string{exposure.Annotation, v1.PoolAnnotation}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if lower := strings.ToLower(key); ownKey.MatchString(lower) && !slices.Contains(known, lower) {
			return "", fmt.Errorf("wetdock knows no annotation %.80q; write %s, or remove it", key, strings.Join(known, " or "))
		}
		if value := strings.ToLower(strings.TrimSpace(annotations[key])); strings.EqualFold(key, v1.PoolAnnotation) {
			if name != "" && value != name {
				return "", errors.New("the annotation " + v1.PoolAnnotation + " is there twice, in different letter case; remove one")
			}
			name = value
		}
	}
	return name, nil
}

// sourcesOf prefers the field to the annotation, as Kubernetes does.
func sourcesOf(s *corev1.Service) (sources []string, err error) {
	texts := s.Spec.LoadBalancerSourceRanges
	for key, value := range s.Annotations {
		if len(s.Spec.LoadBalancerSourceRanges) == 0 && strings.EqualFold(key, corev1.AnnotationLoadBalancerSourceRangesKey) &&
			strings.TrimSpace(value) != "" {
			texts = slices.Concat(texts, strings.Split(value, ","))
		}
	}
	for _, text := range texts {
		p, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("the source range %.60q is not a network; write it like 192.0.2.0/24", text)
		}
		sources = append(sources, p.Masked().String())
	}
	slices.Sort(sources)
	return slices.Compact(sources), nil
}
