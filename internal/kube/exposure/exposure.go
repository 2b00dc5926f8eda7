// Package exposure reads from a Service's annotations whether its load balancer is meant to be internal.
package exposure

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Kind is the exposure that annotations ask for.
type Kind string

// The kinds.
const (
	Unspecified Kind = ""
	Internal    Kind = "internal"
	External    Kind = "external"
)

// Annotation is wetdock's own annotation. Those of cloud providers are understood too.
const Annotation = "wetdock.io/load-balancer-type"

// A parser reads one annotation's value, which is trimmed and in lower case.
type parser struct {
	read   func(value string) (kind Kind, known bool)
	expect string
}

const beta = "service.beta.kubernetes.io/"

var parsers = map[string]parser{
	Annotation: words("internal", "external"),

	"cloud.google.com/load-balancer-type":  words("internal", "external"),
	"networking.gke.io/load-balancer-type": words("internal", "external"),

	beta + "aws-load-balancer-internal":       flag("0.0.0.0/0"),
	beta + "aws-load-balancer-scheme":         words("internal", "internet-facing"),
	beta + "azure-load-balancer-internal":     flag(),
	beta + "openstack-internal-load-balancer": flag(),

	beta + "oci-load-balancer-internal":                  flag(),
	"oci-network-load-balancer.oraclecloud.com/internal": flag(),

	beta + "alibaba-cloud-loadbalancer-address-type": words("intranet", "internet"),
	beta + "alicloud-loadbalancer-address-type":      words("intranet", "internet"),

	"service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type": words("private", "public"),

	"service.kubernetes.io/qcloud-loadbalancer-internal-subnetid": subnet, // Tencent
	beta + "cce-load-balancer-internal-vpc":                       flag(), // Baidu
	"kubernetes.io/elb.autocreate":                                huawei,
	beta + "do-loadbalancer-network":                              words("internal", "external"),
	beta + "scw-loadbalancer-private":                             flag(),
	"load-balancer.hetzner.cloud/disable-public-network":          flag(),
	"yandex.cloud/load-balancer-type":                             words("internal", "external"),
}

func words(internal, external string) parser {
	return parser{expect: fmt.Sprintf("%q or %q", internal, external), read: func(value string) (Kind, bool) {
		kind, known := map[string]Kind{internal: Internal, external: External}[value]
		return kind, known
	}}
}

func flag(alsoTrue ...string) parser {
	return parser{expect: `"true" or "false"`, read: func(value string) (Kind, bool) {
		on, err := strconv.ParseBool(value)
		if on || slices.Contains(alsoTrue, value) {
			return Internal, true
		}
		return External, err == nil
	}}
}

var subnet = parser{expect: "a subnet's id", read: func(value string) (Kind, bool) { return Internal, value != "" }}

var huawei = parser{expect: `JSON whose type is "inner" or "public"`, read: func(value string) (Kind, bool) {
	balancer := struct{ Type string }{"inner"} // That cloud's default.
	if json.Unmarshal([]byte(value), &balancer) != nil {
		return Unspecified, false
	}
	return words("inner", "public").read(balancer.Type)
}}

// setting is one annotation that affects the exposure.
type setting struct {
	key, value string
	kind       Kind
	known      bool
	expect     string
}

func (s setting) String() string { return fmt.Sprintf("%s: %.80q", s.key, s.value) }

// awsType selects a controller rather than an exposure. "external" and "nlb-ip" select the AWS Load Balancer Controller,
// whose load balancers are internal unless another annotation says otherwise.
const awsType = beta + "aws-load-balancer-type"

func settings(annotations map[string]string) (all []setting) {
	var implied []setting
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		s, value := setting{key: key, value: annotations[key]}, strings.ToLower(strings.TrimSpace(annotations[key]))
		if parser, ok := parsers[strings.ToLower(key)]; ok {
			s.kind, s.known = parser.read(value)
			s.expect = parser.expect
			all = append(all, s)
		} else if strings.EqualFold(key, awsType) && (value == "external" || value == "nlb-ip") {
			s.kind, s.known = Internal, true
			implied = append(implied, s)
		}
	}
	if len(all) == 0 {
		return implied
	}
	return all
}

// Of returns the exposure that the annotations ask for, ignoring case. It never guesses: an unknown value, or two values
// that disagree, is an error.
func Of(annotations map[string]string) (Kind, error) {
	all := settings(annotations)
	for _, s := range all {
		if !s.known {
			return Unspecified, fmt.Errorf("the annotation %v says neither internal nor external; write %s", s, s.expect)
		}
		if s.kind != all[0].kind {
			return Unspecified, fmt.Errorf("the annotation %v asks for an %s load balancer, but %v for an %s one; remove one of them",
				all[0], all[0].kind, s, s.kind)
		}
	}
	if len(all) == 0 {
		return Unspecified, nil
	}
	return all[0].kind, nil
}

// InternalKeys lists the keys of the annotations that ask for an internal load balancer.
func InternalKeys(annotations map[string]string) (keys []string) {
	for _, s := range settings(annotations) {
		if s.known && s.kind == Internal {
			keys = append(keys, s.key)
		}
	}
	return keys
}

// Default reads a project's annotations, which set the exposure of Services that specify none. Invalid annotations give
// Internal, so that nothing is exposed by mistake.
func Default(annotations map[string]string) Kind {
	if kind, err := Of(annotations); err != nil || kind == Internal {
		return Internal
	}
	return External
}
