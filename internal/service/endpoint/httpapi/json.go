package httpapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

// maxBodySize limits every request but an image upload. A Cluster with all its CAs stays below it.
const maxBodySize = 4 << 20

// Read decodes the request's JSON body into v.
func Read(w http.ResponseWriter, r *http.Request, v any) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(time.Minute)) // Both of the server's protocols support it.
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodySize)).Decode(v)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Errorf(http.StatusRequestEntityTooLarge, "the request is larger than its limit of %d KiB", tooLarge.Limit>>10)
	} else if err != nil {
		return Errorf(http.StatusBadRequest, "the request is not JSON: %v", err)
	}
	return nil
}

// Reply sends v as JSON.
func Reply(w http.ResponseWriter, v any) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(v)
}
