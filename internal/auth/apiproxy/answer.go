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

func refusal(code int, message string) *apierrors.StatusError {
	refused := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	refused.ErrStatus.Message = message
	return refused
}

func answer(code int, object any) *http.Response {
	body, _ := json.Marshal(object) // Kubernetes' own types cannot fail.
	return &http.Response{
		StatusCode: code, Status: fmt.Sprint(code, " ", http.StatusText(code)), Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}

func answerStatus(refused *apierrors.StatusError) *http.Response {
	status := refused.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return answer(int(status.Code), status)
}
