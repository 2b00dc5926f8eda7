package store

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// uploads is a fake server that keeps the body of each complete PUT. Nothing leaves the process.
type uploads map[string]string

func (u uploads) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	if r.Method != http.MethodPut {
		response.WriteHeader(http.StatusNotFound)
		return response.Result(), nil
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	u[r.URL.Path] = string(body)
	return response.Result(), nil
}

func TestPutToGoogleCloudStorage(t *testing.T) {
	stored := uploads{}
	client, err := minio.New("storage.googleapis.com", &minio.Options{
		Creds: credentials.NewStaticV4("id", "secret", ""), Secure: true, Region: "auto", Transport: stored, MaxRetries: 1,
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, failure := range map[string]error{"whole": nil, "broken": io.ErrUnexpectedEOF} {
		err := bucket{client: client, name: "backups"}.Put(t.Context(), name, func(w io.Writer) error {
			_, err := io.WriteString(w, "snapshot")
			return errors.Join(err, failure)
		})
		if !errors.Is(err, failure) {
			t.Errorf("%s: got %v, want %v", name, err, failure)
		}
	}
	if len(stored) != 1 || stored["/whole"] != "snapshot" {
		t.Errorf("the server holds %q, want only the whole file", stored)
	}
}
