package member

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/plane"
)

// stageRequest opens routeStage. The snapshot follows in chunks, and then the two sides exchange steps.
type stageRequest struct {
	Size  int64         `json:"size"`
	Bump  int64         `json:"bump"`
	Etcd  binaries.File `json:"etcd"`
	Tool  binaries.File `json:"tool"`
	Adapt bool          `json:"adapt,omitempty"`
	// Own tells that no snapshot follows, since the member copies its own database.
	Own bool `json:"own,omitempty"`
}

// step is the member's word that the staged etcd serves, the service's that it is done with that, or the member's last.
type step struct {
	Serving bool   `json:"serving,omitempty"`
	Error   string `json:"error,omitempty"`
}

// maxSteps bounds, in bytes, what either side reads after the snapshot.
const maxSteps = 64 << 10

// Stage makes new data beside the member's own, for an etcd of this member alone, and leaves what runs alone.
// It sends the programs that this takes from the folder of a binaries.Store. On failure it leaves nothing.
func (c Client) Stage(ctx context.Context, store string, s plane.Snapshot) error {
	request := stageRequest{Size: s.Size, Bump: s.Bump, Etcd: s.Programs[plane.Etcd], Tool: s.Programs[plane.EtcdTool], Adapt: s.Adapt != nil, Own: s.Own}
	if err := c.supply(ctx, store, request.Etcd, request.Tool); err != nil {
		return err
	}
	conn, err := c.upgrade(ctx, routeStage, request)
	if err != nil {
		return err
	}
	defer conn.Close()
	g, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	g.Go(func() error {
		if s.Own {
			return nil
		}
		chunks := httputil.NewChunkedWriter(conn)
		if _, err := io.Copy(chunks, s); err != nil {
			return err
		}
		return chunks.Close()
	})
	g.Go(func() error { return c.attend(ctx, conn, s) })
	return g.Wait()
}

// attend follows the member's steps to the last.
func (c Client) attend(ctx context.Context, conn net.Conn, s plane.Snapshot) error {
	steps := json.NewDecoder(io.LimitReader(conn, maxSteps))
	var failure error
	for {
		var next step
		switch err := steps.Decode(&next); {
		case failure != nil:
			return failure
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("the member fell silent while it staged the data: %w", err)
		case next.Error != "":
			return errors.New(next.Error)
		case !next.Serving || s.Adapt == nil:
			return nil
		}
		var answer step
		if failure = s.Adapt(ctx, func(ctx context.Context) (net.Conn, error) { return c.upgrade(ctx, routeBenchEtcd, nil) }); failure != nil {
			answer.Error = "the service could not adapt the data"
		}
		if err := json.NewEncoder(conn).Encode(answer); err != nil {
			return errors.Join(failure, err)
		}
	}
}
