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

// stageRequest opens routeStage. The snapshot follows in chunks, and then the two sides exchange stageMessages.
type stageRequest struct {
	Size  int64         `json:"size"`
	Bump  int64         `json:"bump"`
	Etcd  binaries.File `json:"etcd"`
	Tool  binaries.File `json:"tool"`
	Adapt bool          `json:"adapt,omitempty"`
	// Own is true if no snapshot follows, since the member copies its own database.
	Own bool `json:"own,omitempty"`
}

// stageMessage is sent by the member when the staged etcd serves, by the service when it is
// done with that etcd, and by the member at the end.
type stageMessage struct {
	Serving bool   `json:"serving,omitempty"`
	Error   string `json:"error,omitempty"`
}

// maxMessageBytes bounds, in bytes, what either side reads after the snapshot.
const maxMessageBytes = 64 << 10

// Stage creates new data beside the member's live data, for a single-member etcd, and does not disturb the running programs. It
// sends the necessary binaries from the directory of a binaries.Store. On failure it leaves nothing behind.
func (c Client) Stage(ctx context.Context, store string, s plane.Snapshot) error {
	request := stageRequest{
		Size: s.Size, Bump: s.Bump, Etcd: s.Binaries[plane.Etcd], Tool: s.Binaries[plane.EtcdTool],
		Adapt: s.Adapt != nil, Own: s.FromOwnDatabase,
	}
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
		if s.FromOwnDatabase {
			return nil
		}
		chunks := httputil.NewChunkedWriter(conn)
		if _, err := io.Copy(chunks, s); err != nil {
			return err
		}
		return chunks.Close()
	})
	g.Go(func() error { return c.followStaging(ctx, conn, s) })
	return g.Wait()
}

// followStaging answers the member's messages until the last one.
func (c Client) followStaging(ctx context.Context, conn net.Conn, s plane.Snapshot) error {
	messages := json.NewDecoder(io.LimitReader(conn, maxMessageBytes))
	var failure error
	for {
		var next stageMessage
		switch err := messages.Decode(&next); {
		case failure != nil:
			return failure
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("the member stopped answering while it staged the data: %w", err)
		case next.Error != "":
			return errors.New(next.Error)
		case !next.Serving || s.Adapt == nil:
			return nil
		}
		var answer stageMessage
		failure = s.Adapt(ctx, func(ctx context.Context) (net.Conn, error) { return c.upgrade(ctx, routeStagedEtcd, nil) })
		if failure != nil {
			answer.Error = "the service could not adapt the data"
		}
		if err := json.NewEncoder(conn).Encode(answer); err != nil {
			return errors.Join(failure, err)
		}
	}
}
