package apiproxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func statusError(code int, message string) *apierrors.StatusError {
	statusErr := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	statusErr.ErrStatus.Message = message
	return statusErr
}

func jsonResponse(code int, object any) *http.Response {
	body, _ := json.Marshal(object) // Marshaling Kubernetes' own types cannot fail.
	return &http.Response{
		StatusCode: code, Status: fmt.Sprint(code, " ", http.StatusText(code)),
		Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body:   io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

func statusResponse(statusErr *apierrors.StatusError) *http.Response {
	status := statusErr.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return jsonResponse(int(status.Code), status)
}
