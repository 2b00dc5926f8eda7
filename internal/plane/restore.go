package plane

import (
	"context"
	"errors"
	"io"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// EtcdTool is the program that turns a snapshot into etcd's data.
const EtcdTool = binaries.EtcdTool

// ErrNoRoom is the answer of a disk that cannot hold the staged data.
var ErrNoRoom = errors.New("too full")

// Snapshot is a copy of an etcd, and how to make a plane's data of it.
type Snapshot struct {
	io.Reader
	// Own takes a copy of the plane's own database in place of Reader, and only lends it to Adapt. Nothing is staged.
	Own bool
	// UseReserve lets it take the space that the host keeps for the running clusters.
	UseReserve bool
	// Size is roughly that of the stream.
	Size int64
	// Bump is added to its revision, and all before that counts as compacted, so that every watcher lists again.
	Bump int64
	// Programs holds Etcd and EtcdTool.
	Programs map[string]binaries.File
	// Adapt edits the data in an etcd that nothing else reaches. It may be nil.
	Adapt func(context.Context, etcd.Client) error
	// Describe is for a Runner that must start a part of the plane to reach its volume. A management API has none.
	Describe func(context.Context) (Description, error)
}

// Restorer is the part of a Runner that replaces a plane's data. Each call is harmless when repeated.
type Restorer interface {
	// Stage makes new data beside the plane's own, and leaves the plane alone. On failure it leaves nothing.
	Stage(ctx context.Context, id string, s Snapshot) error
	// Swap stops the plane, and puts the staged data in the place of its own, which it keeps.
	Swap(ctx context.Context, id string) error
	// Discard deletes the staged data and the kept.
	Discard(ctx context.Context, id string) error
	// HasData tells whether the plane has data to start with.
	HasData(ctx context.Context, id string) (bool, error)
}
