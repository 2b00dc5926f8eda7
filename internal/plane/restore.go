package plane

import (
	"context"
	"errors"
	"io"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// EtcdTool is the binary that turns a snapshot into etcd's data.
const EtcdTool = binaries.EtcdTool

// ErrNoSpace means that the disk cannot hold the staged data.
var ErrNoSpace = errors.New("too full")

// Snapshot is an etcd snapshot, with the options for turning it into a plane's data.
type Snapshot struct {
	io.Reader
	// FromOwnDatabase reads a copy of the plane's own database instead of Reader. The copy is only passed to Adapt, and is not staged.
	FromOwnDatabase bool
	// UseReserve allows staging to use the disk space that the host reserves for the running clusters.
	UseReserve bool
	// Size is the approximate size of the stream, in bytes.
	Size int64
	// Bump is added to the revision. All earlier revisions count as compacted, so that every watcher lists again.
	Bump int64
	// Binaries holds the binaries Etcd and EtcdTool.
	Binaries map[string]binaries.File
	// Adapt edits the data through an etcd that no other client can reach. It may be nil.
	Adapt func(context.Context, etcd.Client) error
	// Describe is for a Runner that must start a part of the plane to reach its volume. It is nil for a management API.
	Describe func(context.Context) (Description, error)
}

// Restorer is the part of a Runner that replaces a plane's data. Each method is idempotent.
type Restorer interface {
	// Stage creates new data beside the live data, and does not disturb the plane. On failure it leaves nothing behind.
	Stage(ctx context.Context, id string, s Snapshot) error
	// Swap stops the plane, and replaces the live data with the staged data. It keeps the previous data.
	Swap(ctx context.Context, id string) error
	// Discard deletes the staged data and the previous data.
	Discard(ctx context.Context, id string) error
	// HasData reports whether the plane has data to start with.
	HasData(ctx context.Context, id string) (bool, error)
}
