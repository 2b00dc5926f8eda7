package controllers

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

var firstUsesOfANodeRange = map[string]func(*testCluster){
	"a local machine": func(c *testCluster) {
		c.update(func(o *v1.Cluster) { o.Spec.Nodes = 1 })
		c.awaitReady()
	},
	"a joined machine": func(c *testCluster) { c.join("office") },
	"a load balancer":  func(c *testCluster) { c.awaitAddress(c.expose("web", nil)) },
}

func TestAClusterTakesANodeRangeOnlyWhenItNeedsOne(t *testing.T) {
	for name, use := range firstUsesOfANodeRange {
		t.Run(name, func(t *testing.T) {
			c := readyCluster(t, v1.ClusterSpec{})
			if block := c.get().Status.Network.NodeRange; block != "" {
				t.Fatalf("it has %s already", block)
			}
			use(c)
			if c.get().Status.Network.NodeRange == "" {
				t.Error("it has none")
			}
		})
	}
}
