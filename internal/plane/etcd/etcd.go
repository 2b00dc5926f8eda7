// Package etcd looks after one etcd, through its JSON API: it copies and defragments it, and gets it going again once it was full.
package etcd

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// Client talks to the etcd that its function dials.
type Client func(context.Context) (net.Conn, error)

// Status is how an etcd is.
type Status struct {
	Header struct {
		MemberID uint64 `json:"member_id,string"`
		Revision int64  `json:"revision,string"`
	} `json:"header"`
	// Size is that of its file, of which InUse holds data. Both are in bytes, as is Quota.
	Size   int64    `json:"dbSize,string"`
	InUse  int64    `json:"dbSizeInUse,string"`
	Quota  int64    `json:"dbSizeQuota,string"`
	Errors []string `json:"errors"`
	// Leader is a member's id, or zero while this one knows of none.
	Leader  uint64 `json:"leader,string"`
	Learner bool   `json:"isLearner"`
}

const noSpace = "NOSPACE"

// Full reports whether etcd has reached its quota. It then only deletes keys, until its alarm is cleared.
func (s Status) Full() bool { return s.alarmed(noSpace) }

// Corrupt tells that etcd has found its own data damaged.
func (s Status) Corrupt() bool { return s.alarmed("CORRUPT") }

func (s Status) alarmed(name string) bool {
	return slices.ContainsFunc(s.Errors, func(e string) bool { return strings.Contains(e, name) })
}

// Status asks etcd how it is.
func (c Client) Status(ctx context.Context) (s Status, err error) {
	err = c.call(ctx, "maintenance/status", struct{}{}, &s)
	return s, err
}

func (c Client) http() *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return c(ctx) },
	}}
}

func (c Client) call(ctx context.Context, method string, request, result any) error {
	req, err := rpc.NewRequest(ctx, "http://localhost", "POST /v3/"+method, request)
	if err == nil {
		err = rpc.Cause(rpc.Call(c.http(), req, result))
	}
	if err != nil {
		return fmt.Errorf("etcd's %s: %w", method, err)
	}
	return nil
}
