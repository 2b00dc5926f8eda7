// Package storepod is an installation's store: the one pod that keeps default backups, loaded images and the
// service's audit log on a volume. It also holds the service's client for that pod.
package storepod

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	routePing      = "GET /v1/ping"
	routeAddAudit  = "POST /v1/audit"
	routeReadAudit = "GET /v1/audit"
	routeList      = "GET /v1/files/{part}"
	routePut       = "PUT /v1/files/{part}/{dir}/{file}"
	routeGet       = "GET /v1/files/{part}/{dir}/{file}"
	routeDelete    = "DELETE /v1/files/{part}/{dir}/{file}"
	routeRename    = "POST /v1/files/{part}/{dir}/{file}/{to}"
)

// These are the top-level directories of the volume.
const (
	backupsSection = "backups"
	imagesSection  = "images"
	auditSection   = "audit"
)

const (
	// storeName follows "the store" in errors.
	storeName = "in the host cluster"
	// maxBatch limits the size of the audit entries in one request.
	maxBatch = 32 << 20
)

var validSegment = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,240}$`)

type server struct {
	sections map[string]store.Directory
	audit    *audit.Log
	writing  sync.Map // by path, a channel that is closed when its writer is done
}

func newServer(dir string) *server {
	const enlarge = "enlarge its volume, or "
	return &server{audit: audit.Open(filepath.Join(dir, auditSection)), sections: map[string]store.Directory{
		backupsSection: {
			Dir: filepath.Join(dir, backupsSection), Own: true, Name: storeName,
			Remedy: enlarge + "delete some backups, or choose another store with wetdock backup store",
		},
		imagesSection: {Dir: filepath.Join(dir, imagesSection), Own: true, Name: storeName, Remedy: enlarge + loadedimages.Remedy},
	}}
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	for route, h := range map[string]func(http.ResponseWriter, *http.Request, store.Directory, string) error{
		routePing:      func(http.ResponseWriter, *http.Request, store.Directory, string) error { return nil },
		routeAddAudit:  s.addAudit,
		routeReadAudit: s.readAudit,
		routeList:      list,
		routePut:       s.put,
		routeGet:       get,
		routeDelete: func(_ http.ResponseWriter, r *http.Request, d store.Directory, name string) error {
			return d.Delete(r.Context(), name)
		},
		routeRename: func(_ http.ResponseWriter, r *http.Request, d store.Directory, name string) error {
			return d.Rename(r.Context(), name, r.PathValue("dir")+"/"+r.PathValue("to"))
		},
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			err := s.validatePath(r)
			if err == nil {
				err = h(w, r, s.sections[r.PathValue("part")], r.PathValue("dir")+"/"+r.PathValue("file"))
			}
			if err == nil {
				return
			}
			status := http.StatusInternalServerError
			if errors.Is(err, store.ErrMissing) {
				status = http.StatusGone // 404 is reserved for unknown routes.
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(rpc.Error{Message: err.Error()}) // The caller may have disconnected.
		})
	}
	return mux
}

// validatePath keeps every path within its section.
func (s *server) validatePath(r *http.Request) error {
	if part := r.PathValue("part"); part != "" && s.sections[part].Dir == "" {
		return errors.New("the store has no such part; run one release of wetdock in all pods")
	}
	for _, key := range []string{"dir", "file", "to"} {
		if value := r.PathValue(key); value != "" && !validSegment.MatchString(value) {
			return errors.New("the store takes no file of that name")
		}
	}
	return nil
}

func list(w http.ResponseWriter, r *http.Request, d store.Directory, _ string) error {
	names, err := d.List(r.Context())
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(names)
}

// put waits for an earlier attempt, whose sender may have died unnoticed, since both would write the same file.
func (s *server) put(_ http.ResponseWriter, r *http.Request, d store.Directory, name string) error {
	done := make(chan struct{})
	for {
		earlier, busy := s.writing.LoadOrStore(r.URL.Path, done)
		if !busy {
			break
		}
		select {
		case <-earlier.(chan struct{}):
		case <-r.Context().Done():
			return context.Cause(r.Context())
		}
	}
	defer close(done)
	defer s.writing.Delete(r.URL.Path)
	return d.Put(r.Context(), name, func(w io.Writer) error {
		_, err := io.Copy(w, r.Body)
		return err
	})
}

func get(w http.ResponseWriter, r *http.Request, d store.Directory, name string) error {
	file, size, err := d.Get(r.Context(), name)
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, file) // Content-Length lets the client detect a failure.
	return nil
}

func (s *server) addAudit(w http.ResponseWriter, r *http.Request, _ store.Directory, _ string) error {
	var entries []userapi.AuditEntry
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBatch)).Decode(&entries); err != nil {
		return err
	}
	return s.audit.Append(entries...)
}

func (s *server) readAudit(w http.ResponseWriter, r *http.Request, _ store.Directory, _ string) error {
	if err := s.audit.Copy(r.Context(), w); err != nil && !errors.Is(err, fs.ErrNotExist) {
		panic(http.ErrAbortHandler) // A partial log must not look complete.
	}
	return nil
}
