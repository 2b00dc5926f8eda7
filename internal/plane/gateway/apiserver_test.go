//go:build linux

package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func (c *cluster) awaitMetric(line string) {
	c.t.Helper()
	c.eventually(func() error {
		if metrics, err := c.client.Metrics(c.t.Context()); !strings.Contains(string(metrics), line+"\n") {
			return errors.Join(err, fmt.Errorf("the metrics lack %s", line))
		}
		return nil
	})
}

func (c *cluster) awaitProbes(n int64) {
	c.t.Helper()
	want := c.probes.Load() + n
	c.eventually(func() error {
		if c.probes.Load() < want {
			return errors.New("the gateway does not probe")
		}
		return nil
	})
}

func TestEveryClientIsHeldUntilTheAPIServerIsReady(t *testing.T) {
	c := newCluster(t, 1)
	c.stopGateway()
	c.check(os.WriteFile(c.config.ReadyFile, nil, 0o600))
	api := c.config.APIServer
	c.config.APIServer = freeAddress()
	c.save()
	c.startGateway()
	if _, err := os.Stat(c.config.ReadyFile); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the ready file, before anything answers: %v", err)
	}
	c.config.APIServer = api
	c.save()
	agent, onNode := c.join(1), nstest.Self(t).Listen("127.0.0.1:0")
	c.start(func(ctx context.Context) error { return agent.ServeAPI(ctx, onNode) })

	ask, answers := c.apiGetter(), make(chan string)
	addresses := []string{c.door, c.config.Local, onNode.Addr().String()}
	for _, address := range addresses {
		go func() { answers <- ask(address) }()
	}
	c.awaitMetric("wetdock_tunnel_streams 1")
	c.awaitProbes(3)
	c.ready.Store(true)
	for range addresses {
		if got := <-answers; got != "first ready=true" {
			t.Errorf("a client got %q", got)
		}
	}
	c.eventually(func() error { _, err := os.Stat(c.config.ReadyFile); return err })
	c.awaitMetric("wetdock_gateway_api_connections 0")
}

func TestClientsAreHeldThroughARestartAndFollowAMove(t *testing.T) {
	c := newCluster(t, 0)
	c.ready.Store(true)
	ask, answer := c.apiGetter(), make(chan string)
	if got := ask(c.door); got != "first ready=true" {
		t.Fatal(got)
	}
	c.stopAPI()
	c.ready.Store(false)
	go func() { answer <- ask(c.door) }()
	c.awaitMetric("wetdock_gateway_api_ready 0")
	c.startAPI("restarted")
	c.awaitProbes(2)
	c.ready.Store(true)
	if got := <-answer; got != "restarted ready=true" {
		t.Fatal(got)
	}

	c.config.APIServer = freeAddress()
	c.startAPI("moved")
	c.save()
	c.eventually(func() error {
		if got := ask(c.config.Local); got != "moved ready=true" {
			return errors.New(got)
		}
		return nil
	})
}

func TestInvalidConfigStopsTheStart(t *testing.T) {
	path := t.TempDir() + "/config"
	for content, want := range map[string]string{
		"":                           "is damaged",
		`{"ClusterID":"../x"}`:       "is no id",
		`{"ClusterID":"abcdefghij"}`: "DoorSocket is not set",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Run(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
