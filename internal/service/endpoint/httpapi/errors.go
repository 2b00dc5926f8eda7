package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Errorf returns an error that is sent to the client with this HTTP status.
func Errorf(status int, format string, args ...any) error {
	return &rpc.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// FromAPIError passes on an error of the management API with its status, but without the name of the admission policy that refused.
func FromAPIError(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	why := userapi.PolicyReason(status.ErrStatus.Message)
	return Errorf(int(status.ErrStatus.Code), "%s", cmp.Or(why, status.ErrStatus.Message))
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*rpc.Error](err)
	if !ok {
		refusal = &rpc.Error{Status: http.StatusInternalServerError, Message: err.Error()}
		if apierrors.IsInvalid(err) {
			refusal.Status = http.StatusUnprocessableEntity
		} else {
			slog.Warn("a request failed", "route", r.Pattern, "error", err)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(refusal) // The client may have disconnected.
}
