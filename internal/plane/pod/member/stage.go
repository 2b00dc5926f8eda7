package member

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/staging"
)

// serveStage is the other side of Client.Stage.
func (m *member) serveStage(w http.ResponseWriter, r *http.Request) error {
	var request stageRequest
	if err := decode(r, &request); err != nil {
		return err
	}
	missing, err := m.binaries.provide([]binaries.File{request.Etcd, request.Tool})
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		return fmt.Errorf("the member has not been sent %s", missing[0].Name)
	}
	conn, err := hijack(w, r)
	if err != nil {
		return err
	}
	s := plane.Snapshot{
		Reader: httputil.NewChunkedReader(conn.reader), Size: request.Size, Bump: request.Bump, FromOwnDatabase: request.Own,
		Binaries: map[string]binaries.File{plane.Etcd: request.Etcd, plane.EtcdTool: request.Tool},
	}
	if request.Adapt {
		s.Adapt = func(context.Context, etcd.Client) error { return awaitAdapt(conn) }
	}
	var last stageMessage
	if err := m.stage(r.Context(), s); err != nil {
		last.Error = err.Error()
	}
	if json.NewEncoder(conn).Encode(last) == nil {
		_, _ = io.Copy(io.Discard, conn) // A caller that is still sending would miss the last message.
	}
	return nil
}

// stage needs no isolation of its own, since the pod belongs to the plane.
func (m *member) stage(ctx context.Context, s plane.Snapshot) error {
	m.staging.Lock()
	defer m.staging.Unlock()
	return data.Stage(ctx, s, staging.Options{BinariesDir: plane.BinariesDir, Member: m.desired.Load().Member})
}

// awaitAdapt lets the service use the staged etcd, and waits until the service is done.
func awaitAdapt(conn io.ReadWriter) error {
	var answer stageMessage
	err := json.NewEncoder(conn).Encode(stageMessage{Serving: true})
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxMessageBytes)).Decode(&answer)
	}
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return err
}

func (m *member) serveSwap(_ http.ResponseWriter, r *http.Request) error {
	m.staging.Lock()
	defer m.staging.Unlock()
	if !data.IsStaged() {
		return nil
	}
	return m.whileIdle(r.Context(), data.Swap)
}

func (m *member) serveDiscard(http.ResponseWriter, *http.Request) error {
	m.staging.Lock()
	defer m.staging.Unlock()
	return data.Discard()
}

func (m *member) serveWipe(_ http.ResponseWriter, r *http.Request) error {
	m.staging.Lock()
	defer m.staging.Unlock()
	return m.whileIdle(r.Context(), data.Wipe)
}

// whileIdle calls change once no program runs, and lets none start meanwhile.
func (m *member) whileIdle(ctx context.Context, change func() error) error {
	for {
		m.mu.Lock()
		if desired := m.desired.Load(); desired.Role != Idle {
			m.mu.Unlock()
			return refuse(http.StatusConflict, fmt.Errorf("member %d keeps its data until it is ordered to be idle", desired.Member))
		}
		ended := m.supervision.stop()
		if m.supervision == nil || m.supervision.hasStopped() {
			defer m.mu.Unlock()
			return change()
		}
		m.mu.Unlock()
		select {
		case <-ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
