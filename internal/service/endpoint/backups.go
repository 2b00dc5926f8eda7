package endpoint

import (
	"net/http"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// verifyBackup is for those who may restore, since it costs as much.
func (s *Server) verifyBackup(w http.ResponseWriter, r *http.Request) error {
	if err := s.authorize(r, "create", "operations", ""); err != nil {
		return err
	}
	b, err := s.Backups.Find(r.Context(), r.PathValue("project"), r.PathValue("backup"))
	if err == nil {
		_, err = s.Backups.Verify(r.Context(), b)
	}
	return answerBackups(w, struct{}{}, err)
}

func (s *Server) backupSettings(w http.ResponseWriter, r *http.Request) error {
	settings, err := s.Backups.Settings(r.Context())
	return answerBackups(w, settings, err)
}

func (s *Server) changeBackups(w http.ResponseWriter, r *http.Request) error {
	var change userapi.BackupChange
	if err := read(w, r, &change); err != nil {
		return err
	}
	settings, err := s.Backups.Change(r.Context(), change)
	return answerBackups(w, settings, err)
}

func (s *Server) backupKeys(w http.ResponseWriter, r *http.Request) error {
	keys, err := s.Backups.Keys(r.Context())
	return answerBackups(w, keys, err)
}

func (s *Server) importBackups(w http.ResponseWriter, r *http.Request) error {
	imported, err := s.Backups.Import(r.Context())
	return answerBackups(w, imported, err)
}

// answerBackups takes a failure for one of a store, a file or a key, and not of the service.
func answerBackups(w http.ResponseWriter, result any, err error) error {
	if err != nil {
		return refuse(http.StatusConflict, "%v", err)
	}
	return reply(w, result)
}
