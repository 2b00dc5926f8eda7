package apiproxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// confine restricts a request in the default namespace, which wetdock shares with the host cluster, and returns its body. There, a
// Secret belongs to wetdock if it has v1.ClusterLabel, and an Event does if it is about one of wetdock's objects.
func (p *Proxy) confine(out *http.Request, a action, body []byte) ([]byte, error) {
	switch {
	case a.Namespace != v1.DefaultProject || a.Group != "":
	case a.Resource == "events":
		addSelector(out, "fieldSelector", "involvedObject.apiVersion="+v1.GroupVersion.String())
	case a.Resource == "secrets":
		if a.Name != "" {
			if err := p.refuseForeignSecret(out, a.Name); err != nil {
				return nil, err
			}
		} else if a.Verb != "create" {
			addSelector(out, "labelSelector", v1.ClusterLabel)
		}
		if a.Verb == "create" || a.Verb == "update" || isApply(out) {
			return labelSecret(out, body)
		}
	}
	return body, nil
}

func isApply(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType))
}

// addSelector puts its term first, where the caller's own selector cannot change how the term is parsed.
func addSelector(out *http.Request, selector, term string) {
	query := out.URL.Query()
	if asked := strings.TrimSpace(query.Get(selector)); asked != "" {
		term += "," + asked
	}
	query.Set(selector, term)
	out.URL.RawQuery = query.Encode()
}

func (p *Proxy) refuseForeignSecret(out *http.Request, name string) error {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	switch err := p.api.Get(out.Context(), client.ObjectKey{Namespace: v1.DefaultProject, Name: name}, secret); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("read a Secret's labels: %w", err)
	case !metav1.HasLabel(secret.ObjectMeta, v1.ClusterLabel):
		return apierrors.NewForbidden(corev1.Resource("secrets"), name,
			fmt.Errorf("it is the host cluster's own, since it lacks the label %s; choose another name", v1.ClusterLabel))
	}
	return nil
}

// labelSecret adds v1.ClusterLabel to a Secret. The value is empty for a Secret that belongs to no single cluster.
func labelSecret(out *http.Request, body []byte) ([]byte, error) {
	secret, err := decodeObject(out, body)
	if err != nil {
		return nil, err
	}
	object := metav1.ObjectMeta{Labels: secret.GetLabels()}
	metav1.SetMetaDataLabel(&object, v1.ClusterLabel, object.Labels[v1.ClusterLabel])
	secret.SetLabels(object.Labels)
	if !isApply(out) { // JSON is YAML too.
		out.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	return json.Marshal(secret)
}
