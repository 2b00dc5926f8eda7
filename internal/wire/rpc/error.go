package rpc

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Error is the body of every answer that is not a success.
type Error struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
	// Cleanup, in a 410 Gone, orders a machine to clean itself. Without it, a 410 is no such order.
	Cleanup *agentapi.Cleanup `json:"cleanup,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Fail answers with err, unless that is nil. One that is no Error is the server's fault.
func Fail(w http.ResponseWriter, err error) {
	if err == nil {
		return
	}
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = &Error{Status: http.StatusInternalServerError, Message: err.Error()}
	}
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(refusal) // The caller has gone.
}
