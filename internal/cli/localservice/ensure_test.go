//go:build linux

package localservice_test

import (
	"os"
	"testing"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/cli/iostreams"
	"github.com/wetdock/wetdock/internal/cli/localservice"
	"github.com/wetdock/wetdock/internal/cli/progress"
)

func TestAnotherServicesConfigurationIsKept(t *testing.T) {
	earlier := clitest.New(t)
	w := clitest.New(t)
	t.Setenv("WETDOCK_HOME", "")
	a := &app.App{Streams: iostreams.Streams{Report: progress.NewReporter(&clitest.Buffer{})}}
	a.User.Home = t.TempDir()
	path := client.UserConfig(a.User)
	old := clitest.Must(client.ReadConfig(earlier.Home.ClientConfig()))
	_ = a.User.Edit(path, func([]byte) ([]byte, error) { return old.Data, nil })
	if err := localservice.SaveUserConfig(a, path, clitest.Must(client.ReadConfig(w.Home.ClientConfig()))); err != nil {
		t.Fatal(err)
	}
	if string(clitest.Must(client.FindConfig(a.User)).Data) != string(w.ClientConfig) ||
		string(clitest.Must(os.ReadFile(path+"."+old.Service()))) != string(old.Data) {
		t.Error("want the new configuration in place, and the old one beside it")
	}
}
