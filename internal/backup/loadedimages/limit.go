package loadedimages

import (
	"io"
	"sync"
)

// Uploads counts the bytes of each project's running uploads, so that parallel uploads share one limit.
type Uploads struct {
	mu    sync.Mutex
	bytes map[string]int64 // by project
}

// Limit wraps an upload so that it fails with exceeded once the project's uploads together are larger than
// limit. Close the result when the archive has been committed or discarded.
func (u *Uploads) Limit(project string, archive io.Reader, limit int64, exceeded error) io.ReadCloser {
	return &upload{uploads: u, project: project, from: archive, limit: limit, exceeded: exceeded}
}

func (u *Uploads) add(project string, n int64) (total int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.bytes == nil {
		u.bytes = map[string]int64{}
	}
	total = u.bytes[project] + n
	u.bytes[project] = total
	if total == 0 {
		delete(u.bytes, project)
	}
	return total
}

type upload struct {
	uploads     *Uploads
	project     string
	from        io.Reader
	read, limit int64
	exceeded    error
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	u.read += int64(n)
	if total := u.uploads.add(u.project, int64(n)); n > 0 && total > u.limit {
		return 0, u.exceeded
	}
	return n, err
}

func (u *upload) Close() error {
	u.uploads.add(u.project, -u.read)
	u.read = 0
	return nil
}
