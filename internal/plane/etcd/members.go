package etcd

import (
	"context"
	"strings"
)

// Member is one of a cluster of etcds.
type Member struct {
	ID uint64 `json:"ID,string"`
	// Name is empty until the member has first run.
	Name     string   `json:"name"`
	PeerURLs []string `json:"peerURLs"`
	// Learner marks one that gets the data, and has no vote.
	Learner bool `json:"isLearner"`
}

// Members lists the cluster as a majority of it agrees. A learner does not answer.
func (c Client) Members(ctx context.Context) ([]Member, error) {
	var answer struct{ Members []Member }
	err := c.call(ctx, "cluster/member/list", map[string]any{"linearizable": true}, &answer)
	return answer.Members, err
}

// AddLearner makes room for a member at peerURL. There is one learner at a time. It is harmless when repeated.
func (c Client) AddLearner(ctx context.Context, peerURL string) error {
	err := c.call(ctx, "cluster/member/add", map[string]any{"peerURLs": []string{peerURL}, "isLearner": true}, nil)
	return unless(err, "Peer URLs already exists")
}

// Promote gives a learner its vote. It is harmless when repeated.
func (c Client) Promote(ctx context.Context, id uint64) error {
	return unless(c.call(ctx, "cluster/member/promote", map[string]any{"ID": id}, nil), "can only promote a learner member")
}

// Remove takes a member out for good: its data is of no use afterwards. It is harmless when repeated.
func (c Client) Remove(ctx context.Context, id uint64) error {
	return unless(c.call(ctx, "cluster/member/remove", map[string]any{"ID": id}, nil), "member not found")
}

// TooSoon tells that etcd has put off a change of members: a learner has not caught up,
// or the voters have not all been connected for five seconds.
func TooSoon(err error) bool {
	return says(err, "in sync with leader") || says(err, "unhealthy cluster") || says(err, "not enough started members")
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

// unless drops a refusal which only says that the work is done.
func unless(err error, done string) error {
	if says(err, done) && !TooSoon(err) {
		return nil
	}
	return err
}
