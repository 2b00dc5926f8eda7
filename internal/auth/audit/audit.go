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

// stored is a line of the endpoint's log.
type stored struct {
	Format int `json:"format"`
	userapi.AuditEntry
}

// Keeper keeps the endpoint's log, here or elsewhere.
type Keeper interface {
	Add(userapi.AuditEntry)
	Copy(context.Context, io.Writer) error
}

// Log is the endpoint's. It is as large as an API server's.
type Log struct {
	dir  string
	file *lumberjack.Logger
}

// Open makes no file before the first entry.
func Open(dir string) *Log {
	return &Log{dir, &lumberjack.Logger{
		Filename: filepath.Join(dir, plane.AuditLog+".log"), MaxSize: plane.AuditFileMiB, MaxBackups: plane.AuditOldFiles,
	}}
}

// Add never fails a request: with a full disk, the operator must still be able to make room.
func (l *Log) Add(e userapi.AuditEntry) {
	if err := l.Append(e); err != nil {
		slog.Error("cannot write the audit log", "error", err)
	}
}

// Append is Add for a caller who can try again.
func (l *Log) Append(entries ...userapi.AuditEntry) error {
	for _, e := range entries {
		if err := json.NewEncoder(l.file).Encode(stored{format, e}); err != nil {
			return fmt.Errorf("write the audit log: %w", err)
		}
	}
	return nil
}

// Copy is the log as a Source.
func (l *Log) Copy(ctx context.Context, w io.Writer) error {
	return supervise.Tail(ctx, w, l.dir, plane.AuditLog, 0, false)
}

// Close closes the file.
func (l *Log) Close() error { return l.file.Close() }
