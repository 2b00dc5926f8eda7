package member

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strconv"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

func serveLogs(w http.ResponseWriter, r *http.Request) error {
	lines, errLines := strconv.Atoi(r.PathValue("lines"))
	follow, errFollow := strconv.ParseBool(r.PathValue("follow"))
	if err := errors.Join(errLines, errFollow); err != nil {
		return refuse(http.StatusBadRequest, err)
	}
	return tail(w, r, logDir, r.PathValue("program"), lines, follow)
}

func serveAudit(w http.ResponseWriter, r *http.Request) error {
	return tail(w, r, plane.DataDir, plane.AuditLog, 0, false)
}

func tail(w http.ResponseWriter, r *http.Request, dir, name string, lines int, follow bool) error {
	out := &trackingWriter{Writer: rpc.Flushing{ResponseWriter: w}}
	switch err := supervise.Tail(r.Context(), out, dir, name, lines, follow); {
	case err != nil && out.wrote:
		panic(http.ErrAbortHandler) // The caller must not mistake a partial log for the whole.
	case errors.Is(err, fs.ErrNotExist):
		return refuse(http.StatusNotFound, err)
	default:
		return err
	}
}

// trackingWriter notes whether the response has begun.
type trackingWriter struct {
	io.Writer
	wrote bool
}

func (b *trackingWriter) Write(p []byte) (int, error) {
	b.wrote = true
	return b.Writer.Write(p)
}
