//go:build linux

package imagecmd_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestImageLoadWaitsForTheConnectedNodes(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Endpoint.HandleFunc(userapi.RouteLoadImage, func(out http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		image := v1.Image{SHA256: string(content), Names: []string{"shop:1"}, Serial: 7}
		c := clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev")
		if image.SHA256 == "good" { // The service has already dropped any other image.
			c.Status.Images = append(c.Status.Images, image)
			w.Put("clusters", c)
		}
		_ = json.NewEncoder(out).Encode(image)
	})
	online := clitest.JoinedMachine("n1")
	offline := clitest.JoinedMachine("n2")
	offline.Status.Tunnel = nil
	w.Put("machines", online)
	w.Put("machines", offline)

	r := w.Start("image", "load", "dev", w.File("good"))
	r.AwaitStderr("importing on n1\n")
	online.Status.Agent.Images = []string{"good"}
	online.Status.Agent.ImageErrors = map[string]string{"bad": "disk full"}
	w.Put("machines", online)
	r.Exits(0, "on their return: n2").Prints("Loaded shop:1 on 1 node")

	online.Status.Agent.ImageSerial = 6 // The node's report is about an earlier load of the same archive.
	w.Put("machines", online)
	r = w.Start("image", "load", "dev", w.File("good"))
	r.AwaitStderr("importing on n1\n")
	online.Status.Agent.ImageSerial = 7
	w.Put("machines", online)
	r.Exits(0).Prints("Loaded shop:1 on 1 node")

	w.Stdin = strings.NewReader("bad")
	w.Start("image", "load", "dev", "-").Exits(clierr.ExitFailed, "on n1: disk full")
	w.Start("image", "load", "dev", w.File("forgotten")).Exits(clierr.ExitFailed, "shop:1 is not loaded").PrintsOnly("")
	w.Stdin = iotest.ErrReader(io.ErrUnexpectedEOF)
	w.Start("image", "load", "dev", "-").Exits(clierr.ExitFailed, "load standard input: unexpected EOF")
	w.Start("image", "load", "dev", "absent.tar").Exits(clierr.ExitFailed, "no file")
}
