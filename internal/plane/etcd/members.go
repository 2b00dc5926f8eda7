package etcd

import (
	"context"
	"strings"
)

// Member is a member of an etcd cluster.
type Member struct {
	ID uint64 `json:"ID,string"`
	// Name is empty until the member has first run.
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
	// Learner marks a member that receives the data, and has no vote.
	Learner bool `json:"isLearner"`
}

// Members returns the member list that a majority agrees on. A learner does not answer this call.
func (c Client) Members(ctx context.Context) ([]Member, error) {
	var answer struct{ Members []Member }
	err := c.call(ctx, "cluster/member/list", map[string]any{"linearizable": true}, &answer)
	return answer.Members, err
}

// AddLearner adds a learner at peerURL. etcd allows one learner at a time. The call is idempotent.
func (c Client) AddLearner(ctx context.Context, peerURL string) error {
	err := c.call(ctx, "cluster/member/add", map[string]any{"peerURLs": []string{peerURL}, "isLearner": true}, nil)
	return ignoreDone(err, "Peer URLs already exists")
}

// Promote makes a learner a voting member. It is idempotent.
func (c Client) Promote(ctx context.Context, id uint64) error {
	return ignoreDone(c.call(ctx, "cluster/member/promote", map[string]any{"ID": id}, nil), "can only promote a learner member")
}

// Remove removes a member permanently: its data is useless afterwards. It is idempotent.
func (c Client) Remove(ctx context.Context, id uint64) error {
	return ignoreDone(c.call(ctx, "cluster/member/remove", map[string]any{"ID": id}, nil), "member not found")
}

// TooSoon reports whether etcd refused a membership change only for now: a learner has not caught up,
// or the voters have not all been connected for five seconds.
func TooSoon(err error) bool {
	return errorContains(err, "in sync with leader") || errorContains(err, "unhealthy cluster") ||
		errorContains(err, "not enough started members")
}

func errorContains(err error, text string) bool {
	return err != nil && strings.Contains(err.Error(), text)
}

// ignoreDone returns nil for an error which only says that the change was already made.
func ignoreDone(err error, done string) error {
	if errorContains(err, done) && !TooSoon(err) {
		return nil
	}
	return err
}
