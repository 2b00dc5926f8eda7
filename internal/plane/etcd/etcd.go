// Package etcd is a client for etcd's JSON API. It takes snapshots, edits values and members,
// defragments the database, and lets a full etcd accept writes again.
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

// Status is the status of one etcd.
type Status struct {
	Header struct {
		MemberID uint64 `json:"member_id,string"`
		Revision int64  `json:"revision,string"`
	} `json:"header"`
	// Size is the size of the database file, of which InUse holds data. Both are in bytes, as is Quota.
	Size   int64    `json:"dbSize,string"`
	InUse  int64    `json:"dbSizeInUse,string"`
	Quota  int64    `json:"dbSizeQuota,string"`
	Errors []string `json:"errors"`
	// Leader is the leader's member id, or zero while this member knows of no leader.
	Leader  uint64 `json:"leader,string"`
	Learner bool   `json:"isLearner"`
}

const noSpace = "NOSPACE"

// Full reports whether etcd has reached its quota. It then only deletes keys, until its alarm is cleared.
func (s Status) Full() bool { return s.hasAlarm(noSpace) }

// Corrupt reports whether etcd has found its own data damaged.
func (s Status) Corrupt() bool { return s.hasAlarm("CORRUPT") }

func (s Status) hasAlarm(name string) bool {
	return slices.ContainsFunc(s.Errors, func(e string) bool { return strings.Contains(e, name) })
}

// Status returns etcd's status.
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
