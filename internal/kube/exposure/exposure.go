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

// Kind is what annotations ask for.
type Kind string

// The kinds.
const (
	Unstated Kind = ""
	Internal Kind = "internal"
	External Kind = "external"
)

// Annotation is wetdock's own spelling.
const Annotation = "wetdock.io/load-balancer-type"

// A spelling reads one annotation's value, which is trimmed and in lower case.
type spelling struct {
	read   func(value string) (kind Kind, known bool)
	expect string
}

const beta = "service.beta.kubernetes.io/"

var spellings = map[string]spelling{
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

func words(internal, external string) spelling {
	return spelling{expect: fmt.Sprintf("%q or %q", internal, external), read: func(value string) (Kind, bool) {
		kind, known := map[string]Kind{internal: Internal, external: External}[value]
		return kind, known
	}}
}

func flag(alsoTrue ...string) spelling {
	return spelling{expect: `"true" or "false"`, read: func(value string) (Kind, bool) {
		on, err := strconv.ParseBool(value)
		if on || slices.Contains(alsoTrue, value) {
			return Internal, true
		}
		return External, err == nil
	}}
}

var subnet = spelling{expect: "a subnet's id", read: func(value string) (Kind, bool) { return Internal, value != "" }}

var huawei = spelling{expect: `JSON whose type is "inner" or "public"`, read: func(value string) (Kind, bool) {
	balancer := struct{ Type string }{"inner"} // That cloud's default.
	if json.Unmarshal([]byte(value), &balancer) != nil {
		return Unstated, false
	}
	return words("inner", "public").read(balancer.Type)
}}

// statement is one annotation that has a say.
type statement struct {
	key, value string
	kind       Kind
	known      bool
	expect     string
}

func (s statement) String() string { return fmt.Sprintf("%s: %.80q", s.key, s.value) }

// awsType names a controller, and no exposure. "external" and "nlb-ip" choose the AWS Load Balancer Controller, whose
// load balancers are internal unless another annotation says otherwise.
const awsType = beta + "aws-load-balancer-type"

func statements(annotations map[string]string) (all []statement) {
	var implied []statement
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		s, value := statement{key: key, value: annotations[key]}, strings.ToLower(strings.TrimSpace(annotations[key]))
		if spelling, ok := spellings[strings.ToLower(key)]; ok {
			s.kind, s.known = spelling.read(value)
			s.expect = spelling.expect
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

// Of reads the annotations, in any letter case. It guesses at nothing: an unknown value, or two that disagree, is an error.
func Of(annotations map[string]string) (Kind, error) {
	all := statements(annotations)
	for _, s := range all {
		if !s.known {
			return Unstated, fmt.Errorf("the annotation %v says neither internal nor external; write %s", s, s.expect)
		}
		if s.kind != all[0].kind {
			return Unstated, fmt.Errorf("the annotation %v asks for an %s load balancer, but %v for an %s one; remove one of them", all[0], all[0].kind, s, s.kind)
		}
	}
	if len(all) == 0 {
		return Unstated, nil
	}
	return all[0].kind, nil
}

// Asking lists the keys of the annotations that ask for an internal load balancer.
func Asking(annotations map[string]string) (keys []string) {
	for _, s := range statements(annotations) {
		if s.known && s.kind == Internal {
			keys = append(keys, s.key)
		}
	}
	return keys
}

// Default reads a project's annotations, which say what its Services get that state nothing. What cannot be read exposes nothing.
func Default(annotations map[string]string) Kind {
	if kind, err := Of(annotations); err != nil || kind == Internal {
		return Internal
	}
	return External
}
