package rpc

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Error is the body of every unsuccessful response.
type Error struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
	// Cleanup, in a 410 Gone, asks a machine to clean itself up. A 410 without it is not such a request.
	Cleanup *agentapi.Cleanup `json:"cleanup,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Fail responds with err, unless err is nil. An error that is not an *Error becomes an internal server error.
func Fail(w http.ResponseWriter, err error) {
	if err == nil {
		return
	}
	rpcErr, ok := errors.AsType[*Error](err)
	if !ok {
		rpcErr = &Error{Status: http.StatusInternalServerError, Message: err.Error()}
	}
	w.WriteHeader(rpcErr.Status)
	_ = json.NewEncoder(w).Encode(rpcErr) // A failure means that the caller has disconnected.
}
