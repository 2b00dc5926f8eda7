package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	s3Scheme = "s3://"
	// partSize is the most of a file that an upload holds in memory. S3 accepts 10,000 parts.
	partSize = 8 << 20
	// idleTimeout is how long a server may go without accepting or sending a byte.
	idleTimeout = time.Minute
)

type bucket struct {
	client                 *minio.Client
	name, prefix, location string
}

func openS3(s userapi.BackupStore) (Store, error) {
	name, prefix, _ := strings.Cut(s.Location[len(s3Scheme):], "/")
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("the store names no bucket (%w); write it like s3://BUCKET/PREFIX", err)
	}
	endpoint, err := url.Parse(cmp.Or(s.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.User != nil ||
		strings.Trim(endpoint.Path, "/") != "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("the endpoint is not a URL with just a host; write it like https://s3.example.com:9000")
	}
	if s.AccessKey == "" || s.SecretKey == "" {
		return nil, errors.New("S3 needs credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial, DisableCompression: true, IdleConnTimeout: 5 * time.Second,
	}
	if s.CA != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(s.CA, "\ufeff"))) {
			return nil, errors.New("the CA's file holds no certificate in PEM form")
		}
	}
	// Only these credentials are ever used: none from the service's environment, files or cloud.
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""),
		Secure: endpoint.Scheme == "https", Region: s.Region, Transport: transport, MaxRetries: 3,
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint: %w", err)
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	return bucket{client: client, name: name, prefix: prefix, location: s.Location}, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return idleTimeoutConn{conn}, nil
}

// idleTimeoutConn times out only when it is idle, however long a transfer takes.
type idleTimeoutConn struct{ net.Conn }

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout)) // On a closed connection, the read fails too.
	return c.Conn.Read(p)
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Write(p)
}

func (b bucket) wrapError(err error) error {
	response, responded := errors.AsType[minio.ErrorResponse](err)
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case !responded:
		return fmt.Errorf("the store %s is unreachable: %w", b.location, rpc.Cause(err))
	case response.Code == minio.NoSuchKey:
		return fmt.Errorf("%w %s", ErrMissing, b.location)
	case response.Code == minio.NoSuchBucket:
		return fmt.Errorf("the store %s has no such bucket; create it", b.location)
	case response.StatusCode == http.StatusInsufficientStorage,
		strings.Contains(response.Code, "Quota"), strings.Contains(response.Code, "Full"):
		return fmt.Errorf("the store %s is full: %w", b.location, err)
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the store %s refuses its credentials: %w", b.location, err)
	}
	return fmt.Errorf("the store %s fails: %w", b.location, err)
}

func (b bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	b.abortIncomplete(ctx, name)
	// For Google Cloud Storage the library streams the file in one request, and refuses to add a checksum that it cannot know yet.
	options := minio.PutObjectOptions{
		PartSize: partSize, SendContentMd5: !s3utils.IsGoogleEndpoint(*b.client.EndpointURL()), Progress: progressOf(ctx),
	}
	from, to := io.Pipe()
	uploaded := make(chan error)
	go func() {
		_, err := b.client.PutObject(ctx, b.name, b.prefix+name, from, -1, options)
		from.CloseWithError(b.wrapError(err))
		uploaded <- b.wrapError(err)
	}()
	err := write(to)
	if err != nil {
		// The library would mistake the writer's own io.ErrUnexpectedEOF for the end of the file.
		to.CloseWithError(errors.New("given up"))
	}
	to.Close()
	return cmp.Or(err, <-uploaded)
}

// abortIncomplete aborts the uploads that a killed service left behind. Not every server lists them.
func (b bucket) abortIncomplete(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = b.client.RemoveIncompleteUpload(ctx, b.name, b.prefix+name)
}

func (b bucket) Get(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	body, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, 0, b.wrapError(err)
	}
	return download{body, b}, info.Size, nil
}

type download struct {
	io.ReadCloser
	from bucket
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // io.Reader returns io.EOF unwrapped.
		err = d.from.wrapError(err)
	}
	return n, err
}

func (b bucket) Delete(ctx context.Context, name string) error {
	err := b.wrapError(b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	b.abortIncomplete(ctx, name)
	return nil
}

func (b bucket) List(ctx context.Context) (names []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, b.wrapError(object.Err)
		}
		if name := strings.TrimPrefix(object.Key, b.prefix); strings.Count(name, "/") == 1 {
			names = append(names, name)
		}
	}
	return names, ctx.Err()
}
