// Package audit writes the endpoint's audit log, and reads it together with those of API servers.
package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"

	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const format = 1

// storedEntry is a line of the endpoint's log.
type storedEntry struct {
	Format int `json:"format"`
	userapi.AuditEntry
}

// Sink stores the endpoint's audit log, locally or remotely.
type Sink interface {
	Add(userapi.AuditEntry)
	Copy(context.Context, io.Writer) error
}

// Log is the endpoint's audit log. It has the same size limit as an API server's.
type Log struct {
	dir  string
	file *lumberjack.Logger
}

// Open returns the log in dir. The file is created with the first entry.
func Open(dir string) *Log {
	return &Log{dir, &lumberjack.Logger{
		Filename: filepath.Join(dir, plane.AuditLog+".log"), MaxSize: plane.AuditFileMiB, MaxBackups: plane.AuditOldFiles,
	}}
}

// Add only logs a failure, because the operator must still be able to free space when the disk is full.
func (l *Log) Add(e userapi.AuditEntry) {
	if err := l.Append(e); err != nil {
		slog.Error("cannot write the audit log", "error", err)
	}
}

// Append is like Add, but returns the error for a caller that can retry.
func (l *Log) Append(entries ...userapi.AuditEntry) error {
	for _, e := range entries {
		if err := json.NewEncoder(l.file).Encode(storedEntry{format, e}); err != nil {
			return fmt.Errorf("write the audit log: %w", err)
		}
	}
	return nil
}

// Copy writes the whole log to w. It is a Source.
func (l *Log) Copy(ctx context.Context, w io.Writer) error {
	return supervise.Tail(ctx, w, l.dir, plane.AuditLog, 0, false)
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }
