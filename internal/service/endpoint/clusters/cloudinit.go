package clusters

import (
	_ "embed"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/service/endpoint/agents"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

//go:embed join.sh.tmpl
var joinScript string

// cloudInit returns user data that downloads wetdock from the service, checks it against both the CA and a digest, and joins.
func cloudInit(t jointoken.Token, ca string, wetdocks map[string]binaries.File) (string, error) {
	type build struct{ Machine, SHA256 string }
	var builds []build
	for _, arch := range agents.Architectures {
		if f, ok := wetdocks[arch]; ok {
			builds = append(builds, build{map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch], f.SHA256})
		}
	}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	parsed, err := template.New("").Funcs(template.FuncMap{"quote": quote}).Parse(joinScript)
	if err != nil {
		return "", err
	}
	var script strings.Builder
	err = parsed.Execute(&script, map[string]any{
		"Token": t.Reveal(), "CA": ca, "Builds": builds, "ServiceName": wire.ServiceName, "ConnectTo": "::" + t.FrontDoor,
	})
	if err != nil {
		return "", err
	}
	const path = "/root/wetdock-join.sh"
	data, err := yaml.Marshal(map[string]any{
		"write_files": []map[string]string{{"path": path, "permissions": "0700", "content": script.String()}},
		"runcmd":      []string{path + " && rm " + path},
	})
	return "#cloud-config\n" + string(data), err
}
