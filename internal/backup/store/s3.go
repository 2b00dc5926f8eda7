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
	// partSize is all of a file that an upload holds in memory. S3 takes 10,000 parts.
	partSize = 8 << 20
	// silence is how long a server may neither take nor give a byte.
	silence = time.Minute
)

type bucket struct {
	client             *minio.Client
	name, prefix, what string
}

func openS3(s userapi.BackupStore) (Store, error) {
	name, prefix, _ := strings.Cut(s.Location[len(s3Scheme):], "/")
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("the store names no bucket (%w); write it like s3://BUCKET/PREFIX", err)
	}
	endpoint, err := url.Parse(cmp.Or(s.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("the endpoint is no URL with just a host; write it like https://s3.example.com:9000")
	}
	if s.AccessKey == "" || s.SecretKey == "" {
		return nil, errors.New("S3 needs credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dial, DisableCompression: true, IdleConnTimeout: 5 * time.Second}
	if s.CA != "" {
		if transport.TLSClientConfig = (&tls.Config{RootCAs: x509.NewCertPool()}); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(s.CA, "\ufeff"))) {
			return nil, errors.New("the CA's file holds no certificate in PEM form")
		}
	}
	// Only these credentials are ever used: none from the service's environment, files or cloud.
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(s.AccessKey, s.SecretKey, ""), Secure: endpoint.Scheme == "https", Region: s.Region, Transport: transport, MaxRetries: 3,
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint: %w", err)
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	return bucket{client: client, name: name, prefix: prefix, what: s.Location}, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatient{conn}, nil
}

// impatient gives up on silence, however long a transfer takes.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence)) // On a closed connection, the read fails too.
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(silence))
	return c.Conn.Write(p)
}

func (b bucket) explain(err error) error {
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case err == nil, errors.Is(err, context.Canceled):
		return err
	case !answered:
		return fmt.Errorf("the store %s is unreachable: %w", b.what, rpc.Cause(err))
	case answer.Code == minio.NoSuchKey:
		return fmt.Errorf("%w %s", ErrMissing, b.what)
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("the store %s has no such bucket; make it", b.what)
	case answer.StatusCode == http.StatusInsufficientStorage, strings.Contains(answer.Code, "Quota"), strings.Contains(answer.Code, "Full"):
		return fmt.Errorf("the store %s is full: %w", b.what, err)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the store %s refuses its credentials: %w", b.what, err)
	}
	return fmt.Errorf("the store %s fails: %w", b.what, err)
}

func (b bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	b.abandon(ctx, name)
	// For Google Cloud Storage the library streams the file in one request, and refuses to add a checksum that it cannot know yet.
	options := minio.PutObjectOptions{PartSize: partSize, SendContentMd5: !s3utils.IsGoogleEndpoint(*b.client.EndpointURL()), Progress: progressOf(ctx)}
	from, to := io.Pipe()
	uploaded := make(chan error)
	go func() {
		_, err := b.client.PutObject(ctx, b.name, b.prefix+name, from, -1, options)
		from.CloseWithError(b.explain(err))
		uploaded <- b.explain(err)
	}()
	err := write(to)
	if err != nil {
		// The library would take the writer's own io.ErrUnexpectedEOF for the end of the file.
		to.CloseWithError(errors.New("given up"))
	}
	to.Close()
	return cmp.Or(err, <-uploaded)
}

// abandon ends the uploads of a service that was killed. Not every server lists them.
func (b bucket) abandon(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = b.client.RemoveIncompleteUpload(ctx, b.name, b.prefix+name)
}

func (b bucket) Get(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	body, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, 0, b.explain(err)
	}
	return download{body, b}, info.Size, nil
}

type download struct {
	io.ReadCloser
	from bucket
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // As io.Reader has it.
		err = d.from.explain(err)
	}
	return n, err
}

func (b bucket) Delete(ctx context.Context, name string) error {
	err := b.explain(b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	b.abandon(ctx, name)
	return nil
}

func (b bucket) List(ctx context.Context) (names []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, b.explain(object.Err)
		}
		if name := strings.TrimPrefix(object.Key, b.prefix); strings.Count(name, "/") == 1 {
			names = append(names, name)
		}
	}
	return names, ctx.Err()
}
