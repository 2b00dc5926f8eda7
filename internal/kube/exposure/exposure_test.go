package exposure

import (
	"slices"
	"strings"
	"testing"
)

func TestEachAnnotationInAnyCase(t *testing.T) {
	values := map[string]struct{ internal, external string }{
		"wetdock.io/load-balancer-type":                                      {"internal", "external"},
		"cloud.google.com/load-balancer-type":                                {"Internal", "External"},
		"networking.gke.io/load-balancer-type":                               {"Internal", "External"},
		"service.beta.kubernetes.io/aws-load-balancer-internal":              {"0.0.0.0/0", "false"},
		"service.beta.kubernetes.io/aws-load-balancer-scheme":                {"internal", "internet-facing"},
		"service.beta.kubernetes.io/azure-load-balancer-internal":            {"true", "false"},
		"service.beta.kubernetes.io/openstack-internal-load-balancer":        {"true", "false"},
		"service.beta.kubernetes.io/oci-load-balancer-internal":              {"true", "false"},
		"oci-network-load-balancer.oraclecloud.com/internal":                 {"true", "false"},
		"service.beta.kubernetes.io/alibaba-cloud-loadbalancer-address-type": {"intranet", "internet"},
		"service.beta.kubernetes.io/alicloud-loadbalancer-address-type":      {"intranet", "internet"},
		"service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type":     {"private", "public"},
		"service.kubernetes.io/qcloud-loadbalancer-internal-subnetid":        {"subnet-1234", ""},
		"service.beta.kubernetes.io/cce-load-balancer-internal-vpc":          {"true", "false"},
		"kubernetes.io/elb.autocreate":                                       {`{"name": "shop"}`, `{"type": "public"}`},
		"service.beta.kubernetes.io/do-loadbalancer-network":                 {"INTERNAL", "EXTERNAL"},
		"service.beta.kubernetes.io/scw-loadbalancer-private":                {"true", "false"},
		"load-balancer.hetzner.cloud/disable-public-network":                 {"true", "false"},
		"yandex.cloud/load-balancer-type":                                    {"internal", "external"},
	}
	if len(values) != len(parsers) {
		t.Errorf("%d annotations are tested, of %d", len(values), len(parsers))
	}
	for key, v := range values {
		for _, write := range []func(string) string{strings.Clone, strings.ToUpper} {
			for want, value := range map[Kind]string{Internal: v.internal, External: v.external} {
				if value == "" {
					continue
				}
				annotations := map[string]string{write(key): " " + write(value) + "\n", "other": "internal"}
				if got, err := Of(annotations); got != want || err != nil {
					t.Errorf("Of(%q) = %q, %v; want %q", annotations, got, err, want)
				}
				if asks := slices.Equal(InternalKeys(annotations), []string{write(key)}); asks != (want == Internal) {
					t.Errorf("InternalKeys(%q) = %q", annotations, InternalKeys(annotations))
				}
			}
		}
		if _, err := Of(map[string]string{key: ""}); err == nil {
			t.Errorf("an empty %s was understood", key)
		}
	}
}

func TestSeveralAnnotations(t *testing.T) {
	const google, azure = "cloud.google.com/load-balancer-type", beta + "azure-load-balancer-internal"
	for name, c := range map[string]struct {
		annotations map[string]string
		want        Kind
		says        []string
	}{
		"none":        {want: Unspecified},
		"agreeing":    {annotations: map[string]string{google: "Internal", azure: "true"}, want: Internal},
		"disagreeing": {annotations: map[string]string{google: "Internal", azure: "false"}, says: []string{google, azure}},
		"one misspelt": {
			annotations: map[string]string{google: "Internal", Annotation: "intrenal"}, says: []string{"intrenal", `"internal" or "external"`},
		},
		"by their case": {annotations: map[string]string{azure: "true", strings.ToUpper(azure): "false"}, says: []string{"remove one"}},

		"the AWS controller":         {annotations: map[string]string{awsType: "external"}, want: Internal},
		"its older spelling":         {annotations: map[string]string{strings.ToUpper(awsType): " NLB-IP"}, want: Internal},
		"the in-tree AWS controller": {annotations: map[string]string{awsType: "nlb"}, want: Unspecified},
		"AWS with a scheme": {
			annotations: map[string]string{awsType: "external", beta + "aws-load-balancer-scheme": "internet-facing"}, want: External,
		},
		"AWS with the older flag": {
			annotations: map[string]string{awsType: "nlb-ip", beta + "aws-load-balancer-internal": "false"}, want: External,
		},
		"AWS with wetdock's own": {annotations: map[string]string{awsType: "external", Annotation: "external"}, want: External},
	} {
		got, err := Of(c.annotations)
		if got != c.want || (err != nil) != (c.says != nil) {
			t.Fatalf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
		for _, text := range c.says {
			if !strings.Contains(err.Error(), text) {
				t.Errorf("%s: %q does not say %q", name, err, text)
			}
		}
	}
}
