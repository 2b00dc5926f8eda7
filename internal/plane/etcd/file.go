package etcd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"google.golang.org/protobuf/encoding/protowire"
)

// ErrRunning is returned by ReadDir while an etcd has the data open.
var ErrRunning = errors.New("etcd is running")

// Where etcd keeps its data, below its data directory.
const (
	DatabaseFile = "member/snap/db"
	LogDir       = "member/wal"
)

// The database has an entry for each write. Its key is the revision, and its value an mvccpb.KeyValue.
const (
	revisionSize = 17
	tombstone    = 't' // follows the revision of a deletion
	keyField     = 1
	valueField   = 5
)

// ReadDir reads the values under some key prefixes, and the last revision, from the data directory of an etcd that is not running.
// It writes nothing, so it works on a full disk. After a crash, it may miss the writes of the last tenth of a second.
func ReadDir(dir string, prefixes ...string) (values map[string][]byte, revision int64, err error) {
	// bbolt maps the file, and panics on a damaged page.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the database is damaged: %.200v", cause)
		}
	}()
	db, err := bolt.Open(filepath.Join(dir, DatabaseFile), 0, &bolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, 0, ErrRunning
	} else if err != nil {
		return nil, 0, err
	}
	defer db.Close()
	values = map[string][]byte{}
	err = db.View(func(tx *bolt.Tx) error {
		writes := tx.Bucket([]byte("key"))
		if writes == nil {
			return errors.New("the database is empty")
		}
		return writes.ForEach(func(at, write []byte) error {
			key, value, ok := parseWrite(write)
			if !ok || len(at) < revisionSize {
				return errors.New("the database is damaged")
			}
			revision = int64(binary.BigEndian.Uint64(at))
			if len(at) > revisionSize && at[revisionSize] == tombstone {
				delete(values, key)
			} else if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
				values[key] = slices.Clone(value)
			}
			return nil
		})
	})
	return values, revision, err
}

func parseWrite(message []byte) (key string, value []byte, ok bool) {
	for len(message) > 0 {
		field, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return "", nil, false
		}
		if kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(field):])
			switch field {
			case keyField:
				key = string(content)
			case valueField:
				value = content
			}
		}
		message = message[size:]
	}
	return key, value, true
}
