package live

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/manifest"
)

const (
	logLines = "40"
	logBytes = 256 << 10
	// minSecretLength keeps a value such as "1" from masking much of a log.
	minSecretLength = 4
)

func (s *Source) log(ctx context.Context, q diagnose.Question) (lines []string, written time.Time, _ error) {
	result := s.pod(q.Object, "").SubResource("log").MaxRetries(0).
		Param("container", q.Container).Param("previous", fmt.Sprint(q.Topic == diagnose.PreviousLog)).
		Param("timestamps", "true").Param("tailLines", logLines).Param("limitBytes", fmt.Sprint(logBytes)).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, written, s.explain(err, "get pods/log")
	}
	raw, _ := result.Raw()
	if len(raw) >= logBytes {
		raw = raw[:bytes.LastIndexByte(raw, '\n')+1] // Half a secret could not be masked.
	}
	for line := range strings.Lines(string(raw)) {
		// A line without a timestamp is the kubelet's error message for a log that no longer exists.
		stamp, text, _ := strings.Cut(line, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			lines = append(lines, strings.TrimRight(text, "\r\n"))
			written = at
		}
	}
	return lines, written, nil
}

func (s *Source) secret(ctx context.Context, r diagnose.Ref) (map[string][]byte, error) {
	var secret corev1.Secret
	err := s.core.Get().Namespace(r.Namespace).Resource("secrets").Name(r.Name).Do(ctx).Into(&secret)
	return secret.Data, s.explain(err, "get secrets")
}

// keys also returns a Secret's values, line by line and in base64, so that they can be masked.
func (s *Source) keys(ctx context.Context, r diagnose.Ref) (keys, secrets []string, _ error) {
	if r.Kind == "ConfigMap" {
		var m corev1.ConfigMap
		err := s.core.Get().Namespace(r.Namespace).Resource("configmaps").Name(r.Name).Do(ctx).Into(&m)
		return slices.AppendSeq(slices.Sorted(maps.Keys(m.Data)), maps.Keys(m.BinaryData)), nil, s.explain(err, "get configmaps")
	}
	data, err := s.secret(ctx, r)
	keys = slices.Sorted(maps.Keys(data))
	for _, key := range keys {
		for line := range strings.Lines(string(data[key])) {
			line = strings.TrimSpace(line)
			if len(line) >= minSecretLength {
				secrets = append(secrets, line)
			}
		}
		if len(data[key]) >= minSecretLength {
			secrets = append(secrets, base64.StdEncoding.EncodeToString(data[key]))
		}
	}
	return keys, secrets, err
}

// release reads the objects from Helm's Secret for a revision, which holds base64-encoded gzipped JSON.
func (s *Source) release(ctx context.Context, r diagnose.Ref) ([]diagnose.Ref, error) {
	data, err := s.secret(ctx, r)
	if err != nil {
		return nil, err
	}
	var release struct{ Manifest string }
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data["release"])))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, 2*manifest.MaxSize)).Decode(&release)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a Helm release Secret: %w", r, err)
	}
	return manifest.Read(r.Name, strings.NewReader(release.Manifest), r.Namespace)
}
