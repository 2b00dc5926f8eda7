package apiproxy

import (
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// maxBody is an API server's own limit.
const maxBody = 3 << 20

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	return io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
}

// decodeObject decodes a request's body, which clients send as JSON, as YAML or, for Kubernetes' own kinds, as protobuf.
func decodeObject(r *http.Request, body []byte) (client.Object, error) {
	var decoded runtime.Object
	var err error
	if strings.HasPrefix(r.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		decoded, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	} else {
		plain := &unstructured.Unstructured{}
		decoded, err = plain, yaml.Unmarshal(body, &plain.Object)
	}
	if object, ok := decoded.(client.Object); ok && err == nil {
		return object, nil
	}
	return nil, apierrors.NewBadRequest("the request's body is not a Kubernetes object") // The cause may quote a Secret.
}
